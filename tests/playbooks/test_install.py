"""The collection as users get it: installed outside the checkout, offline."""

import shutil
import subprocess
import tarfile

import pytest

from tests.support.site import CHECKOUT, Site, ansible, playbook, recap


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    """Built from the checkout itself, with whatever environments and caches lie in it."""
    folder = tmp_path_factory.mktemp("package")
    done = ansible("ansible-galaxy", "collection", "build", CHECKOUT, cwd=folder)
    assert done.returncode == 0, done.stderr
    return next(folder.glob("ccx-epyc-*.tar.gz"))


def test_the_package_is_small_and_holds_no_tests_or_caches(package):
    with tarfile.open(package) as archive:
        names = archive.getnames()
    tops = {name.split("/")[0] for name in names}
    assert {"plugins", "roles", "playbooks", "docs", "meta", "README.md", "LICENSE"} <= tops
    assert not tops & {"tests", "tools", "molecule", "benchmarks", "epyc-report"}
    assert [name for name in names if "__pycache__" in name or name.startswith(".")] == []
    assert package.stat().st_size < 1_000_000


def git_url(folder):
    """A repository of the files as they are now, committed or not."""
    ignored = [line.strip("/") for line in (CHECKOUT / ".gitignore").read_text().split()]
    shutil.copytree(CHECKOUT, folder, ignore=shutil.ignore_patterns(".git", *ignored))
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], [*identity, "commit", "--message", "test"]):
        subprocess.run(["git", *command], cwd=folder, check=True, capture_output=True)
    return f"git+file://{folder}"


@pytest.mark.parametrize("source", ["package", "git"])
def test_an_installed_copy_plans_and_tunes(source, package, simulated, tmp_path):
    env = {"ANSIBLE_COLLECTIONS_PATH": str(tmp_path / "collections")}
    origin = package if source == "package" else git_url(tmp_path / "repository")
    installed = ansible("ansible-galaxy", "collection", "install", "--offline", origin, cwd=tmp_path, env=env)
    assert installed.returncode == 0, installed.stderr
    host = Site(simulated(ccxs=8))
    hosts = {"one": {"epyc_sysroot": host.root, "epyc_profile": "virtualization"}}
    assert playbook("ccx.epyc.plan", hosts, tmp_path, env=env).returncode == 0
    assert (tmp_path / "epyc-report/one/openmp.env").is_file()
    done = playbook("ccx.epyc.site", hosts, tmp_path, "-vv", env=env)
    assert (recap(done, "one")["failed"], recap(done, "one")["changed"]) == (0, 5)
    assert f"task path: {tmp_path}/collections/" in done.stdout
    assert "AllowedCPUs=0-1,16-17" in "".join(
        path.read_text() for path in host.root.glob("etc/systemd/system/system.slice.d/*")
    )
