# SPDX-License-Identifier: GPL-3.0-or-later
"""The page's commands, through a real shell and Ansible's own patterns."""

import subprocess

from ansible.inventory.manager import InventoryManager
from ansible.parsing.dataloader import DataLoader

from ansible_collections.ccx.epyc.plugins.plugin_utils.invocation import Invocation
from ansible_collections.ccx.epyc.plugins.plugin_utils.report.audit import Audit
from ansible_collections.ccx.epyc.plugins.plugin_utils.report.commands import limit_word

ODD = ["db1.example.org", "a b", "it's", "$(echo x)`echo y`;z", "<b>&amp;", "fe80::1", "a:b", "{a,b}", "a,b", "db*"]
ODD += ["db[0]", "!a", "&a", "~a", "@a", "-a", " a", "a\nb", "a\u202eb", "é,😀", "a\\b"]


def through_shell(command):
    printed = subprocess.run(["sh", "-c", f"printf '%s\\0' {command}"], capture_output=True, text=True, check=True)
    return printed.stdout.split("\0")[:-1]


def chosen(limit):
    inventory = InventoryManager(DataLoader(), parse=False)
    for name in [*ODD, "a", "b", "db", "db2"]:
        inventory.add_host(name, "all")
    inventory.subset(limit)
    return sorted(host.name for host in inventory.get_hosts())


def test_each_name_reaches_its_own_host_alone():
    start = Invocation(["my site's.yml", "more"]).command("site", "--limit")
    for name in ODD:
        *words, limit = through_shell(f"{start} {limit_word(name)}")
        assert words == ["ansible-playbook", "-i", "my site's.yml", "-i", "more", "ccx.epyc.site", "--limit"]
        assert not limit.startswith("-")
        assert chosen(limit) == [name]


def test_the_command_on_the_page_reaches_the_hosts_that_are_shown(show, tab):
    show(dict.fromkeys(ODD, Audit("unreachable", "no route")))
    assert chosen(through_shell(tab.each(".command")[0])[-1]) == sorted(ODD)
    tab.type("#search", "echo")
    assert chosen(through_shell(tab.each(".command")[0])[-1]) == ["$(echo x)`echo y`;z"]


def test_too_many_hosts_for_a_command_are_said_so(show, tab):
    show({f"h{number}": Audit("unreachable", "no route") for number in range(201)})
    assert (tab.each(".limit"), len(tab.each(".too-many"))) == (["HOSTS"], 1)
    tab.type("#search", "h20")
    assert (tab.each(".limit"), tab.each(".too-many")) == (["h20,h200"], [])
