"""`ccx.epyc.reboot` on two guests, with a line that `site` staged and that leaves SSH unreachable."""

from tools.testhosts.machine import SMALL
from tools.testhosts.play import play

NO_SSH = "systemd.mask=ssh.service"


def test_an_unreachable_host_falls_back_and_the_next_is_not_rebooted(boot):
    first, second = guests = [boot("base", SMALL, name, wait=False) for name in ("first", "second")]
    for guest in guests:
        guest.wait()
    original, before = first.run("cat /proc/cmdline"), second.boot_id()
    settings = {"epyc_kernel_args": [NO_SSH], "epyc_reboot_trial_timeout": 45}
    for hook in ("drain", "undrain"):
        (first.directory / f"{hook}.yml").write_text(f"- ansible.builtin.raw: touch /root/{hook}ed\n")
        settings[f"epyc_reboot_{hook}"] = f"{hook}.yml"
    play(guests, "ccx.epyc.site", settings, "--tags", "kernel_cmdline")
    assert NO_SSH in second.run("cat /boot/grub/grub.cfg")
    assert "Last good command line" in second.run("cat /boot/grub/custom.cfg")

    run = play(guests, "ccx.epyc.reboot", settings, must_pass=False)

    assert run.rc
    assert "fell back to its old command line" in run.output
    assert NO_SSH in first.serial()
    assert first.run("cat /proc/cmdline") == original
    assert second.boot_id() == before
    assert [guest.run("ls /root") for guest in guests] == ["drained", ""]
    assert [NO_SSH in guest.run("cat /boot/grub/grub.cfg") for guest in guests] == [False, False]
