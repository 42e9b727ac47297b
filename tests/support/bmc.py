# SPDX-License-Identifier: GPL-3.0-or-later
"""Each vendor's BMC on loopback: with a real one's answers, or with a few attributes of our own."""

import json
import lzma
from dataclasses import replace

from tests.support.bmc_server import PASSWORD, USERNAME, Bmc, Habits, link

__all__ = ["PASSWORD", "USERNAME", "ami", "captured", "dell", "hpe", "registry", "small", "supermicro"]

SWITCH = ["Enabled", "Disabled"]
# What each lists is as in the captures of NVIDIA's libredfish; where and how each takes a PATCH is as in its client.
HABITS = {
    "dell": Habits("Settings", needs_job=True),
    "hpe": Habits("settings", lists_all=True, packs_registry=True),
    "lenovo": Habits("Pending", lists_all=True),
    "supermicro": Habits("SD", patches_current=True, value_key="ValueDisplayName"),
    "ami": Habits("SD", lists_all=True, if_match="etag or *"),
}
# As real BMCs have them: the manufacturer, the system, and the registry's name in Bios and in the list of registries.
_NAMES = {
    "dell": ("Dell Inc.", "System.Embedded.1", "BiosAttributeRegistry.v1_0_3", "BiosAttributeRegistry.v1_0_0"),
    "hpe": ("HPE", "1", "BiosAttributeRegistryA42.v1_2_60", "BiosAttributeRegistryA42.v1_2_60"),
    "lenovo": ("Lenovo", "1", "BiosAttributeRegistry.1.0.0", "BiosAttributeRegistry.1.0.0"),
    "supermicro": ("Supermicro", "1", "BiosAttributeRegistry.v1_0_0", "BiosAttributeRegistry"),
    "ami": ("Example Corp", "Self", "BiosAttributeRegistry113.1.1.3", "BiosAttributeRegistry113.1.1.3"),
}


def captured(shared, vendor):
    """A real BMC's answers, unchanged."""
    answers = json.loads(lzma.decompress((shared / f"redfish/whole/{vendor}.json.xz").read_bytes()))
    return Bmc(answers, HABITS[vendor])


def small(vendor, attributes, registry=None, tls=None):
    """Two sockets of 64 cores, and 256 GiB. As in the captures, only Dell's summary counts the cores."""
    manufacturer, system_id, registry_name, listed_name = _NAMES[vendor]
    system, file = f"/redfish/v1/Systems/{system_id}", f"/redfish/v1/Registries/{listed_name}"
    settings = {"SettingsObject": link(f"{system}/Bios/{HABITS[vendor].pending_name}")}
    settings |= {"SupportedApplyTimes": ["OnReset"]} if vendor in ("dell", "lenovo") else {}
    processors = {f"{system}/Processors/{number}": {"ProcessorType": "CPU", "TotalCores": 64} for number in (1, 2)}
    answers = {
        "/redfish/v1": {"Systems": link("/redfish/v1/Systems"), "Registries": link("/redfish/v1/Registries")},
        "/redfish/v1/Systems": {"Members": [link(system)]},
        "/redfish/v1/Registries": {"Members": [link("/redfish/v1/Registries/Base")]},
        system: {
            "Manufacturer": manufacturer,
            "Bios": link(f"{system}/Bios"),
            "Processors": link(f"{system}/Processors"),
            "Links": {"ManagedBy": [link(f"/redfish/v1/Managers/{'iDRAC.Embedded.1' if vendor == 'dell' else 1}")]},
            "ProcessorSummary": {"Count": 2, **({"LogicalProcessorCount": 256} if vendor == "dell" else {})},
            "MemorySummary": {"TotalSystemMemoryGiB": 256},
        },
        f"{system}/Bios": {"AttributeRegistry": registry_name, "@Redfish.Settings": settings, "Attributes": attributes},
        f"{system}/Processors": {"Members": list(map(link, processors))},
        **processors,
    }
    if registry:
        places = [{"Language": "ja", "Uri": "/nowhere"}, {"Language": "en", "Uri": "/registries/bios.json"}]
        answers["/redfish/v1/Registries"]["Members"].append(link(file))
        answers |= {file: {"Registry": listed_name, "Location": places}, "/registries/bios.json": registry}
    return Bmc(answers, HABITS[vendor], tls)


def registry(values, locks=(), numbered=False):
    """`values` has each attribute's words, which are only the display names where the values are `numbered`.

    A lock is (attribute, cause, condition, the cause's value, forced value).
    """

    def choices(words):
        names = map(str, range(len(words))) if numbered else words
        return [{"ValueName": name, "ValueDisplayName": word} for name, word in zip(names, words, strict=True)]

    def dependency(name, cause, condition, value, to_property, to_value):
        term = {"MapFromAttribute": cause, "MapFromProperty": "CurrentValue"}
        term |= {"MapFromCondition": condition, "MapFromValue": value}
        mapped = {"MapFrom": [term], "MapToAttribute": name, "MapToProperty": to_property, "MapToValue": to_value}
        return {"Type": "Map", "Dependency": mapped}

    attributes = [{"AttributeName": name, "Value": choices(words)} for name, words in values.items()]
    dependencies = [dependency(*lock[:4], "ReadOnly", True) for lock in locks]
    dependencies += [dependency(*lock[:4], "CurrentValue", lock[4]) for lock in locks if lock[4]]
    return {"RegistryEntries": {"Attributes": attributes, "Dependencies": dependencies}}


def dell(**options):
    attributes = {"NumaNodesPerSocket": "1", "LogicalProc": "Enabled", "CcxAsNumaDomain": "Disabled"}
    attributes |= {"ProcCStates": "Enabled", "DeterminismSlider": "PowerDeterminism", "SysProfile": "PerfOptimized"}
    attributes |= {"IommuSupport": "Enabled", "Sme": "Disabled", "Snp": "Disabled", "CpuMinSevAsid": 1}
    values = {"NumaNodesPerSocket": ["1", "2", "4"], "LogicalProc": SWITCH, "SysProfile": ["PerfOptimized", "Custom"]}
    values["DeterminismSlider"] = ["PowerDeterminism", "PerformanceDeterminism"]
    known = registry(values, [("ProcCStates", "SysProfile", "NEQ", "Custom", None)])
    return small("dell", {**attributes, "BootMode": "Uefi"}, known, **options)


def hpe(**options):
    nps = "NumaMemoryDomainsPerSocket"
    attributes = {nps: "Auto", "ProcSMT": "Enabled", "WorkloadProfile": "Custom", "BootMode": "Uefi"}
    values = {nps: ["Auto", "OneMemoryDomainPerSocket", "FourMemoryDomainsPerSocket"], "ProcSMT": SWITCH}
    known = registry(values, [(nps, "WorkloadProfile", "EQU", "LowLatency", "FourMemoryDomainsPerSocket")])
    return small("hpe", attributes, known, **options)


def supermicro():
    attributes = {"NUMANodesPerSocket_703E": "Auto", "SMTControl_0037": "Enable", "Lanes_0001": "1"}
    values = {"NUMANodesPerSocket_703E": ["NPS1", "NPS2", "NPS4", "Auto"], "SMTControl_0037": ["Disable", "Enable"]}
    return small("supermicro", attributes, registry({**values, "Lanes_0001": ["1", "8"]}, numbered=True))


def ami(**habits):
    values = {"Nps": ["NPS1", "NPS2", "NPS4"], "Smt": ["Disable", "Enable"]}
    bmc = small("ami", {"Nps": "NPS1", "Smt": "Enable"}, registry(values))
    bmc.habits = replace(bmc.habits, **habits)
    return bmc
