# SPDX-License-Identifier: GPL-3.0-or-later
"""A BMC that is slow, busy, untrusted or wrong."""

import json
import random
import socket
import ssl
import subprocess
import threading
from contextlib import suppress

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.plugin_utils.bios.redfish import Bmc
from ansible_collections.ccx.epyc.plugins.plugin_utils.bios.staged import staged
from ansible_collections.ccx.epyc.plugins.plugin_utils.bios.staging import stage
from tests.support.bmc import PASSWORD, dell, hpe
from tests.support.site import settings


@pytest.fixture
def bmc(serve):
    return serve(hpe())


def run(bmc, **values):
    return stage(settings(**{**bmc.access, "bios_nps": 4, **values}))


def failure(bmc, **values):
    with pytest.raises(EpycError) as caught:
        run(bmc, **values)
    assert PASSWORD not in str(caught.value)
    return str(caught.value)


def test_a_wrong_password_is_tried_only_once(bmc):
    message = failure(bmc, bmc_password="not-this-one")
    assert "HTTP 401" in message
    assert "check epyc_bmc_username and epyc_bmc_password" in message
    assert "not-this-one" not in message
    assert len(bmc.requests) == 1


def test_a_password_from_a_file_loses_only_its_final_newline(bmc):
    assert run(bmc, bmc_password=f"{PASSWORD}\n")["changed"]
    assert "401" in failure(bmc, bmc_password=f"{PASSWORD} ")


def test_a_complaint_that_repeats_the_password_is_masked(bmc):
    bmc.interfere = lambda *_: (400, json.dumps({"error": {"message": f"bad {PASSWORD}"}}).encode(), {})
    assert "HTTP 400 (bad ********)" in failure(bmc)


def test_a_busy_bmc_is_asked_again_when_it_says(bmc, pauses):
    replies = [(503, b"", {"Retry-After": "7"}), (503, b"", {"Retry-After": "86400"})]
    bmc.interfere = lambda *_: replies.pop(0) if replies else None
    assert run(bmc)["changed"]
    assert pauses[:2] == [7, 30]


def test_a_bmc_that_stays_busy(bmc):
    bmc.interfere = lambda *_: (503, b"<html>", {})
    assert "HTTP 503; the BMC stays busy" in failure(bmc)


def test_a_change_between_reading_and_writing_is_read_and_kept(bmc):
    bmc.interfere = lambda method, _: bmc.pending.update(BootMode="LegacyBios") if method == "PATCH" else None
    assert "Also pending, and kept: BootMode" in run(bmc)["summary"]
    assert [method for method, _ in bmc.requests].count("PATCH") == 2
    assert bmc.pending == {"BootMode": "LegacyBios", "NumaMemoryDomainsPerSocket": "FourMemoryDomainsPerSocket"}


@pytest.mark.parametrize(
    ("takes", "sent"), [("etag", ["weak"]), ("strong", ["weak", "strong"]), ("nothing", ["weak", "strong", None])]
)
def test_a_refused_etag_is_tried_in_its_strong_form_and_then_left_out(bmc, takes, sent):
    bmc.habits.if_match = takes
    assert run(bmc)["changed"]
    assert [tag and ("weak" if tag.startswith('W/"') else "strong") for tag in bmc.preconditions] == sent


def test_the_etag_is_not_left_out_to_overrule_someone_else(bmc):
    bmc.habits.if_match = "nothing"
    bmc.interfere = lambda *_: bmc.pending.update(WorkloadProfile="LowLatency") if len(bmc.preconditions) == 2 else None
    assert "locked by WorkloadProfile=LowLatency" in failure(bmc, bios_nps=1)
    assert not bmc.writes


def test_settings_that_keep_changing(bmc):
    bmc.interfere = lambda method, _: bmc.pending.update(BootMode=str(len(bmc.requests))) if method == "PATCH" else None
    assert "someone else keeps changing" in failure(bmc)
    assert len(bmc.preconditions) == 3


def test_a_precondition_that_keeps_failing(bmc):
    bmc.interfere = lambda method, _: (412, b"", {}) if method == "PATCH" else None
    assert "HTTP 412; the BMC refuses the change with any If-Match" in failure(bmc)


def test_a_change_that_is_accepted_and_dropped(bmc):
    bmc.interfere = lambda method, _: (200, b"{}", {}) if method == "PATCH" else None
    assert "does not show it as pending" in failure(bmc)


def test_a_silent_bmc(bmc):
    done = threading.Event()
    bmc.interfere = lambda *_: done.wait(30) and None
    message = failure(bmc, bmc_timeout=1)
    done.set()
    assert "no answer within 1 s" in message


def test_a_port_where_nothing_listens(bmc):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        assert "refused; check epyc_bmc_address" in failure(bmc, bmc_address=f"127.0.0.1:{ours.getsockname()[1]}")


@pytest.mark.parametrize("text", [b"", b"<html>Log in</html>", b"[]", b'{"a": ', b"\x1f\x8bnot gzip", b"[" * 100000])
def test_a_reply_that_is_no_json_object(bmc, text):
    bmc.interfere = lambda *_: (200, text, {})
    assert "is not a JSON object" in failure(bmc)


@pytest.mark.parametrize("seed", range(40))
def test_no_shape_of_reply_gives_a_traceback(serve, seed):
    bmc, rng = serve(dell()), random.Random(seed)
    whole = bmc.resources

    def damaged(value):
        if rng.random() < 0.04:
            return rng.choice([None, 7, "x", [], {}, [None], {"@odata.id": 1}])
        if isinstance(value, dict):
            return {key: damaged(entry) for key, entry in value.items()}
        return [damaged(entry) for entry in value] if isinstance(value, list) else value

    bmc.resources = lambda: {path: damaged(body) for path, body in whole().items()}
    try:
        outcome = run(bmc, bios_sev="sev-es", bios_c_states=False, bios_unlock=True)["summary"][0]
    except EpycError as error:
        outcome = str(error)
    assert len(outcome) > 20
    with suppress(EpycError):
        staged(settings(**bmc.access), warn=lambda _: None)
    with suppress(EpycError):
        run(bmc, bios_nps=None, bios_advice=True, profile="virtualization")


def test_a_redirect_is_followed_on_the_bmc_and_nowhere_else(bmc, serve):
    replies = [(308, b"", {"Location": "/redfish/v1"})]
    bmc.interfere = lambda *_: replies.pop() if replies else None
    assert run(bmc)["changed"]
    other = serve(hpe())
    bmc.interfere = lambda *_: (302, b"", {"Location": f"{other.access['bmc_address']}/redfish/v1"})
    assert "which is elsewhere" in failure(bmc)
    assert not other.requests


def test_certificates_are_checked_unless_a_setting_says_otherwise(serve, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=bmc -days 2"
    options = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*command.split(), *options], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    bmc = serve(hpe(tls=tls))
    assert "certificate is not trusted" in failure(bmc)
    assert not bmc.requests
    assert run(bmc, bmc_ca_path=str(certificate))["changed"]
    assert run(bmc, bmc_validate_certs="no")["reboot_required"]


def origin(address):
    return Bmc.from_settings(settings(bmc_address=address, bmc_username="a", bmc_password="b")).origin


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        (" bmc1.example.org ", "https://bmc1.example.org"),
        ("https://bmc1.example.org/redfish/v1/", "https://bmc1.example.org"),
        ("192.0.2.7:8443", "https://192.0.2.7:8443"),
        ("2001:db8::7", "https://[2001:db8::7]"),
        ("[2001:db8::7]:8443", "https://[2001:db8::7]:8443"),
    ],
)
def test_addresses_as_people_write_them(address, expected):
    assert origin(address) == expected


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("http://bmc1.example.org", "in the clear"),
        ("https://root:hunter2@bmc1.example.org", "holds an account"),
        ("bmc1.example.org:port", "must be a host name"),
        ("ftp://bmc1.example.org", "must be a host name"),
        (None, "set epyc_bmc_address"),
    ],
)
def test_addresses_that_are_refused(address, message):
    with pytest.raises(EpycError, match=message) as caught:
        origin(address)
    assert "hunter2" not in str(caught.value)


def test_a_sysroot_reaches_no_real_bmc(monkeypatch):
    monkeypatch.setattr(Bmc, "_open", lambda *_: pytest.fail("a request was made"))
    values = settings(bmc_address="bmc1.example.org", bmc_username="a", bmc_password="b", bios_nps=4)
    with pytest.raises(EpycError, match="epyc_sysroot is set"):
        stage(values, is_sysroot=True)
