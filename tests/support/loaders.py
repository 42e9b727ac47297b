# SPDX-License-Identifier: GPL-3.0-or-later
"""A small system for each boot loader, with stand-ins for its tools.

They share no code with the collection: a real `sh` reads GRUB's defaults, and `shlex` splits lines.
"""

import re
import shlex
import subprocess
from pathlib import Path

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError, explain
from ansible_collections.ccx.epyc.plugins.module_utils.host import Completed, Host
from ansible_collections.ccx.epyc.plugins.module_utils.service import change
from tests.support.live import LiveSysroot

MACHINE = "0123456789abcdef0123456789abcdef"
ROOT = "root=/dev/vda2 ro"
KERNELS = ("5.14.0-70", "5.14.0-503")
DEFAULTS = "/etc/default/grub"
CMDLINE = "/etc/kernel/cmdline"


def in_quotes(text):
    return '"{}"'.format(re.sub(r'(["$`\\])', r"\\\1", text))


def grubenv(**variables):
    return ("# GRUB Environment Block\n" + "".join(f"{k}={v}\n" for k, v in variables.items())).ljust(1024, "#")


class System:
    """`line` is what the operator has put after `root=... ro`."""

    loader = None
    programs = ()
    # What the loader puts at the start of the running line.
    signature = "BOOT_IMAGE=/vmlinuz"

    def __init__(self, root, line="quiet"):
        self.root = Path(root)
        self.kernels = list(KERNELS)
        self.commands = []
        self.boots = 0
        for folder in ("run", "var/lib"):
            (self.root / folder).mkdir(parents=True, exist_ok=True)
        self.write("/etc/machine-id", f"{MACHINE}\n")
        for program in self.programs:
            self.write(f"/usr/sbin/{program}", "")
        for kernel in KERNELS:
            self.write(f"/boot/vmlinuz-{kernel}", "")
        self.install(line)
        self.reboot()

    def path(self, path):
        return self.root / path.lstrip("/")

    def read(self, path):
        return self.path(path).read_bytes().decode("utf-8", "surrogateescape")

    def write(self, path, text):
        self.path(path).parent.mkdir(parents=True, exist_ok=True)
        self.path(path).write_bytes(text if isinstance(text, bytes) else text.encode("utf-8", "surrogateescape"))

    def files(self, *folders):
        paths = (path for folder in folders or ["."] for path in (self.root / folder).rglob("*"))
        return {f"/{path.relative_to(self.root)}": path.is_file() and path.read_bytes() for path in paths}

    def lines(self):
        """For each kernel, newest first, the arguments after `root=... ro` that it would get."""
        found = [shlex.split(text) for text in self.menu()]
        assert all(words[:2] == ROOT.split() for words in found)
        return [words[2:] for words in found]

    def line(self):
        """The arguments that every kernel would get."""
        first, *others = self.lines()
        assert all(other == first for other in others)
        return first

    def reboot(self):
        self.boots += 1
        words = [f'"{word}"' if " " in word else word for word in shlex.split(self.menu()[0])]
        self.write("/proc/cmdline", " ".join([self.signature, *words]) + "\n")
        self.write("/proc/sys/kernel/random/boot_id", f"boot-{self.boots}\n")
        for path in self.path("/run").glob("epyc*"):
            path.unlink()

    def host(self, root=None):
        """The system as a live host, on which its tools run."""
        return Live(self)

    def apply(self, add=(), remove=(), *, host=None, check=False, verify=False, loader=None):
        """Make these the role's only arguments, and give the module's result."""
        items = [{"arg": arg, "rank": 0} for arg in add] + [{"absent": arg} for arg in remove]
        items = [{"kind": "cmdline", "name": "linux", **item} for item in items + [{"loader": loader}] * bool(loader)]
        wanted = {"args": {"items": items, "per_layout": False, "memo": None}} if items else {}
        params = {"request": {"kernel_cmdline": {"wanted": wanted, "prune": not verify}}, "verify": verify}
        try:
            result = change(host or self.host(), params, check, with_diff=True)
        except OSError as error:
            raise EpycError(explain(error)) from error
        if result.get("failed"):
            raise EpycError(result["msg"])
        return result

    def verify(self, add=(), remove=(), **options):
        outcomes = self.apply(add, remove, verify=True, **options)["outcomes"]
        return {outcome["item"]: outcome for outcome in outcomes}

    def revert(self, **options):
        return self.apply(**options)

    def shell_variables(self, *paths):
        script = 'for f; do . "$f"; done >&2; printf "%s\\0%s" "$GRUB_CMDLINE_LINUX" "$GRUB_CMDLINE_LINUX_DEFAULT"'
        return (
            subprocess.run(["sh", "-ec", script, "sh", *paths], capture_output=True, check=True, env=_PATH)
            .stdout.decode("utf-8", "surrogateescape")
            .split("\0")
        )


_PATH = {"PATH": "/usr/bin:/bin"}


class Live(LiveSysroot):
    run = Host.run

    def __init__(self, system):
        super().__init__(str(system.root))
        self.system = system

    def query(self, argv, timeout=60, stdin=""):
        if argv[0] not in self.system.programs:
            return None
        self.system.commands.append(list(argv))
        try:
            return Completed(0, self.system.tool(*argv) or "", "")
        except subprocess.CalledProcessError as error:
            return Completed(error.returncode, "", error.stderr.decode())


class Debian(System):
    loader = "grub"
    programs = ("update-grub",)
    config = "/boot/grub/grub.cfg"

    def install(self, line):
        self.write(DEFAULTS, f'GRUB_DEFAULT=0\nGRUB_CMDLINE_LINUX_DEFAULT={in_quotes(line)}\nGRUB_CMDLINE_LINUX=""\n')
        self.generate()

    def sourced(self):
        return [self.path(DEFAULTS), *sorted(self.path("/etc/default/grub.d").glob("[!.]*.cfg"))]

    def tool(self, *argv):
        assert argv == ("update-grub",)
        self.generate()

    def generate(self):
        always, usual = self.shell_variables(*self.sourced())
        text = "### BEGIN /etc/grub.d/10_linux ###\n"
        for kernel in reversed(self.kernels):
            for kind, args in (("advanced", f"{always} {usual}"), ("recovery", f"single {always}")):
                text += f"menuentry 'Linux {kernel} ({kind})' $menuentry_id_option 'gnulinux-{kernel}-{kind}' {{\n"
                text += (
                    f"\tlinux\t/vmlinuz-{kernel} {ROOT} {' '.join(args.splitlines())}\n\tinitrd\t/initrd-{kernel}\n}}\n"
                )
        self.write(self.config, text)

    def menu(self, kind="advanced"):
        return re.findall(rf"-{kind}' {{\n\tlinux\t\S+ (.*)", self.read(self.config))

    def rescue(self):
        return self.menu("recovery")

    def add_kernel(self, kernel):
        self.kernels.append(kernel)
        self.generate()

    def operator_adds(self, arg):
        self.write(DEFAULTS, re.sub(r'(?m)^(GRUB_CMDLINE_LINUX_DEFAULT=".*)"$', rf'\1 {arg}"', self.read(DEFAULTS)))
        self.generate()


class Suse(Debian):
    loader = "grub2"
    programs = ("grub2-mkconfig",)
    config = "/boot/grub2/grub.cfg"

    def sourced(self):
        return [self.path(DEFAULTS)]

    def tool(self, *argv):
        assert argv == ("grub2-mkconfig", "-o", self.config)
        self.generate()

    def operator_adds(self, arg):
        """`update-bootloader --add-option` with a new name, then `--config`."""
        value = in_quotes(f"{self.shell_variables(self.path(DEFAULTS))[1]} {arg}".strip())
        assignment = f"GRUB_CMDLINE_LINUX_DEFAULT={value}"
        self.write(DEFAULTS, re.sub(r"(?m)^GRUB_CMDLINE_LINUX_DEFAULT=.*", lambda _: assignment, self.read(DEFAULTS)))
        self.generate()


class WithEntries(System):
    folder = "/boot/loader/entries"
    trailer = ""

    def entry(self, kernel):
        return f"{self.folder}/{MACHINE}-{kernel}.conf"

    def write_entry(self, kernel, options):
        head = f"title Linux ({kernel})\nversion {kernel}\nlinux /vmlinuz-{kernel}\ninitrd /initramfs-{kernel}.img\n"
        self.write(self.entry(kernel), f"{head}options {options}\n{self.trailer}")

    def options(self, kernel):
        return " ".join(re.findall(r"(?m)^options[ \t]+(.*)", self.read(self.entry(kernel))))

    def menu(self):
        return [self.options(kernel) for kernel in reversed(self.kernels)]

    def rescue(self):
        return self.read(self.entry("0-rescue"))

    def write_entries(self, options):
        for kernel in (*self.kernels, "0-rescue"):
            self.write_entry(kernel, options)

    def template(self):
        """What kernel-install gives a new kernel."""
        if self.path(CMDLINE).exists():
            return " ".join(self.read(CMDLINE).split())
        return self.read("/proc/cmdline").split(" ", 1)[1].strip()

    def add_kernel(self, kernel):
        self.kernels.append(kernel)
        self.write_entry(kernel, self.template())


class Rhel9(WithEntries):
    """As the installer leaves it: without /etc/kernel/cmdline."""

    loader = "grub-bls"
    trailer = "grub_users $grub_users\ngrub_arg --unrestricted\n"
    environment = "/boot/grub2/grubenv"

    def install(self, line):
        self.write(DEFAULTS, f"GRUB_DEFAULT=saved\nGRUB_CMDLINE_LINUX={in_quotes(line)}\nGRUB_ENABLE_BLSCFG=true\n")
        self.write("/boot/grub2/grub.cfg", "### BEGIN /etc/grub.d/10_linux ###\ninsmod blscfg\nblscfg\n")
        self.write(self.environment, grubenv(saved_entry=f"{MACHINE}-{self.kernels[-1]}"))
        self.write_entries(f"{ROOT} {line}")

    def variables(self):
        return dict(re.findall(r"(?m)^(\w+)=(.*)", self.read(self.environment)))

    def menu(self):
        variables = self.variables()
        return [re.sub(r"\$(\w+)", lambda match: variables.get(match[1], ""), text) for text in super().menu()]

    def operator_adds(self, arg):
        """`grubby --update-kernel=ALL --args=ARG`, which drops other values of the name."""

        def updated(line):
            return " ".join([*(word for word in line.split() if word.split("=")[0] != arg.split("=")[0]), arg])

        if old := self.shell_variables(self.path(DEFAULTS))[0]:
            assignment = f'GRUB_CMDLINE_LINUX="{updated(old)}"'
            self.write(DEFAULTS, re.sub(r"(?m)^GRUB_CMDLINE_LINUX.*", lambda _: assignment, self.read(DEFAULTS)))
        if "kernelopts" in (variables := self.variables()):
            self.write(self.environment, grubenv(**{**variables, "kernelopts": updated(variables["kernelopts"])}))
        for path in self.path(self.folder).glob("*.conf"):
            literal = r"(?m)^options (?!.*\$kernelopts)(.*)"
            path.write_text(re.sub(literal, lambda match: f"options {updated(match[1])}", path.read_text()))
        template = self.read(CMDLINE) if self.path(CMDLINE).exists() else self.spelt_out("0-rescue")
        self.write(CMDLINE, f"{updated(template)}\n")

    def spelt_out(self, kernel):
        return self.options(kernel).replace("$kernelopts", self.variables().get("kernelopts", ""))

    def operator_adds_to(self, kernel, arg):
        """`grubby --update-kernel=/boot/vmlinuz-KERNEL --args=ARG`, with a new name."""
        self.write_entry(kernel, f"{self.spelt_out(kernel)} {arg}")


class Rhel8(Rhel9):
    def install(self, line):
        super().install(line)
        self.write(self.environment, grubenv(**self.variables(), kernelopts=f"{ROOT} {line}", boot_success=0))
        self.write_entries("$kernelopts $tuned_params")

    def template(self):
        return "$kernelopts"


class SystemdBoot(WithEntries):
    loader = "systemd-boot"
    folder = "/boot/efi/loader/entries"
    signature = "initrd=\\initramfs.img"

    def install(self, line):
        self.write(CMDLINE, f"{ROOT} {line}\n")
        self.write("/boot/efi/loader/loader.conf", "timeout 3\n")
        self.write_entries(f"{ROOT} {line}")

    def operator_adds(self, arg):
        self.write(CMDLINE, f"{self.read(CMDLINE).rstrip()} {arg}\n")
        for kernel in self.kernels:
            self.write_entry(kernel, self.template())


class Sdbootutil(SystemdBoot):
    loader = "sdbootutil"
    programs = ("sdbootutil",)

    def install(self, line):
        super().install(line)
        self.write("/etc/sysconfig/bootloader", 'LOADER_TYPE="systemd-boot"\n')
        self.tool("sdbootutil", "update-all-entries")

    def template(self):
        texts = [path.read_text() for path in (self.path(CMDLINE), *sorted(self.path(f"{CMDLINE}.d").glob("*")))]
        return " ".join(word for text in texts for row in text.splitlines() if row[:1] != "#" for word in row.split())

    def tool(self, *argv):
        assert argv == ("sdbootutil", "update-all-entries")
        snapshot = re.findall(r"rootflags=\S+", self.template())
        for path in self.path(self.folder).glob("*.conf"):
            if "rescue" not in path.name and re.findall(r"rootflags=\S+", path.read_text()) == snapshot:
                path.write_text(re.sub("(?m)^options.*", lambda _: f"options    {self.template()}", path.read_text()))

    def operator_adds(self, arg):
        self.write(CMDLINE, f"{self.read(CMDLINE).rstrip()} {arg}\n")
        self.tool("sdbootutil", "update-all-entries")


class Proxmox(WithEntries):
    """On ZFS: GRUB's files are there, and the EFI partition is not mounted."""

    loader = "proxmox"
    programs = ("proxmox-boot-tool", "unshare", "update-grub")
    folder = "/unmounted/loader/entries"
    signature = "initrd=\\EFI\\proxmox\\initrd.img"

    def entry(self, kernel):
        return f"{self.folder}/proxmox-{kernel}.conf"

    def install(self, line):
        self.write(DEFAULTS, 'GRUB_CMDLINE_LINUX_DEFAULT="quiet"\n')
        self.write("/boot/grub/grub.cfg", f"menuentry 'Proxmox VE' {{\n\tlinux /vmlinuz {ROOT} quiet\n}}\n")
        self.write("/etc/kernel/proxmox-boot-uuids", "AAAA-0001\n")
        self.write(CMDLINE, f"{ROOT} {line}\n")
        self.tool("proxmox-boot-tool", "refresh")

    def template(self):
        return self.read(CMDLINE).split("\n")[0]

    def rescue(self):
        return self.read("/boot/grub/grub.cfg")

    def tool(self, *argv):
        if argv[0] == "unshare":
            assert argv[-1] == "/dev/disk/by-uuid/AAAA-0001"
            shown = (f"==> /mnt/loader/entries/proxmox-{k}.conf <==\n{self.read(self.entry(k))}" for k in self.kernels)
            return "\n".join(shown)
        assert argv == ("proxmox-boot-tool", "refresh")
        for kernel in self.kernels:
            self.write_entry(kernel, self.template())
        return None

    operator_adds = SystemdBoot.operator_adds


class Ostree(System):
    loader = "rpm-ostree"
    programs = ("rpm-ostree",)
    staged = "/ostree/staged-kargs"

    def install(self, line):
        self.write("/run/ostree-booted", "")
        self.write(self.staged, f"{ROOT} {line}".strip())

    def menu(self):
        return [self.read(self.staged)]

    def rescue(self):
        return None

    def tool(self, *argv):
        assert argv[:2] == ("rpm-ostree", "kargs")
        args = re.findall(r'(?:"[^"]*"|\S)+', self.read(self.staged))
        for arg in (option[len("--delete=") :] for option in argv if option.startswith("--delete=")):
            if arg not in args:
                raise subprocess.CalledProcessError(1, argv, stderr=f"error: No karg '{arg}' found".encode())
            args.remove(arg)
        args += [option[len("--append=") :] for option in argv if option.startswith("--append=")]
        self.write(self.staged, " ".join(args))
        return f"{' '.join(args)}\n"

    def add_kernel(self, kernel):
        """A new deployment inherits the line."""

    def operator_adds(self, arg):
        self.tool("rpm-ostree", "kargs", f"--append={arg}")


# Those whose line is in files, so that a sysroot shows it.
FILE_SYSTEMS = (Debian, Suse, Rhel8, Rhel9, SystemdBoot, Sdbootutil, Proxmox)
SYSTEMS = (*FILE_SYSTEMS, Ostree)
