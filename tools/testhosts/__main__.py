# SPDX-License-Identifier: GPL-3.0-or-later
"""Build test images, and start, enter and stop guests by hand."""

from __future__ import annotations

import argparse
import subprocess
import sys

from . import containers, images
from .guest import Guest
from .machine import MACHINES
from .play import inventory
from .recipes import RECIPES
from .system import GUESTS, NEEDS, HostError, require


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tools.testhosts", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("require", help="check for system packages").add_argument("purpose", choices=NEEDS)
    commands.add_parser("build", help="build guest disks").add_argument("recipes", nargs="+", choices=RECIPES)
    commands.add_parser("container-image", help="build the container image and print its name")
    up = commands.add_parser("up", help="boot a guest and print the path of its inventory")
    up.add_argument("--recipe", choices=RECIPES, default="base")
    up.add_argument("--machine", choices=MACHINES)
    ssh = commands.add_parser("ssh", help="open a shell in a guest, or run a command there")
    ssh.add_argument("words", nargs=argparse.REMAINDER)
    down = commands.add_parser("down", help="stop a guest and discard its disk")
    for command in (up, ssh, down):
        command.add_argument("--name", default="guest")
    return parser.parse_args()


def main(options: argparse.Namespace) -> int:
    if options.command == "require":
        require(options.purpose)
    elif options.command == "build":
        for recipe in options.recipes:
            print(images.disk(recipe))
    elif options.command == "container-image":
        print(containers.image())
    else:
        guest = Guest(options.name, GUESTS / options.name)
        if options.command == "ssh":
            return subprocess.call(guest.ssh_command(*options.words))
        if options.command == "down":
            guest.stop()
        else:
            up(guest, options)
    return 0


def up(guest: Guest, options: argparse.Namespace) -> None:
    require("vm-long" if RECIPES[options.recipe].uefi else "vm")
    guest.start(options.recipe, MACHINES.get(options.machine), detach=True)
    try:
        guest.wait()
    except BaseException:
        guest.stop()
        raise
    path = guest.directory / "inventory.json"
    path.write_text(inventory([guest]))
    print(path)


if __name__ == "__main__":
    try:
        sys.exit(main(parse()))
    except HostError as error:
        sys.exit(str(error))
