---
# Each vendor's attributes for the features that our settings name.
#
#   switches  A setting that is one attribute, Enabled or Disabled.
#   choices   For each value of a setting, its attributes. Of several spellings, the one that the BIOS knows is used.
#             `at_least` leaves a number that is high enough as it is, and otherwise writes `write`.
#   profiles  Attributes that force others: `custom` is the value that forces nothing, and `locks` names the settings
#             taken to be locked where the BMC's registry does not tell.
Dell:
  manufacturer: dell
  needs_job: true
  switches:
    l3_as_numa: CcxAsNumaDomain
    smt: LogicalProc
    c_states: ProcCStates
    fabric_c_states: DfCState
    fixed_fabric_clock: ApbDis
    aspm: PcieAspmL1
    iommu: IommuSupport
  choices:
    max_tdp:
      true: {ProcConfigTdp: Maximum}
      false: {ProcConfigTdp: Nominal}
    nps:
      "0": {NumaNodesPerSocket: "0"}
      "1": {NumaNodesPerSocket: "1"}
      "2": {NumaNodesPerSocket: "2"}
      "4": {NumaNodesPerSocket: "4"}
    determinism:
      power: {DeterminismSlider: PowerDeterminism}
      performance: {DeterminismSlider: [PerfDeterminism, PerformanceDeterminism]}
    sev:
      "off": {Sme: Disabled}
      sev: {Sme: Enabled}
      sev-es: {Sme: Enabled, CpuMinSevAsid: &asids {at_least: 2, write: 100}}
      sev-snp: {Sme: Enabled, CpuMinSevAsid: *asids, Snp: Enabled, IommuSupport: Enabled}
  profiles:
    SysProfile: {custom: Custom, locks: [determinism, c_states, fabric_c_states, fixed_fabric_clock, aspm]}

HPE:
  manufacturer: hpe|hewlett|hp$
  switches:
    l3_as_numa: LastLevelCacheAsNUMANode
    smt: ProcSMT
    iommu: ProcAmdIoVt
  choices:
    nps:
      "1": {NumaMemoryDomainsPerSocket: OneMemoryDomainPerSocket}
      "2": {NumaMemoryDomainsPerSocket: TwoMemoryDomainsPerSocket}
      "4": {NumaMemoryDomainsPerSocket: FourMemoryDomainsPerSocket}
      auto: {NumaMemoryDomainsPerSocket: Auto}
    determinism:
      power: {DeterminismControl: DeterminismCtrlManual, PerformanceDeterminism: PowerDeterministic}
      performance: {DeterminismControl: DeterminismCtrlManual, PerformanceDeterminism: PerformanceDeterministic}
    c_states:
      true: {MinProcIdlePower: C6}
      false: {MinProcIdlePower: NoCStates}
    fabric_c_states:
      true: {DataFabricCStateEnable: ForceEnabled}
      false: {DataFabricCStateEnable: Disabled}
    fixed_fabric_clock:
      true: {InfinityFabricPstate: P0}
      false: {InfinityFabricPstate: Auto}
    wide_xgmi:
      true: {XGMIForceLinkWidth: x16}
      false: {XGMIForceLinkWidth: Auto}
    sev:
      "off": {AmdSecureMemoryEncryption: Disabled}
      sev: {AmdSecureMemoryEncryption: Enabled}
      sev-es: {AmdSecureMemoryEncryption: Enabled, MinimumSevAsid: *asids}
      sev-snp:
        AmdSecureMemoryEncryption: Enabled
        MinimumSevAsid: *asids
        AmdSecureNestedPaging: Enabled
        ProcAmdIoVt: Enabled
  profiles:
    WorkloadProfile: {custom: Custom, locks: []}
    AMDPerformanceWorkloadProfile: {custom: Disabled, locks: [nps, l3_as_numa, smt, determinism]}

Lenovo:
  manufacturer: lenovo
  pending_names: [Pending]
  switches:
    l3_as_numa: Processors_ACPISRATL3CacheasNUMADomain
    smt: Processors_SMTMode
    c_states: Processors_GlobalC_stateControl
    fabric_c_states: Processors_DFC_States
    iommu: DevicesandIOPorts_IOMMU
  choices:
    nps:
      "0": {Memory_NUMANodesperSocket: NPS0}
      "1": {Memory_NUMANodesperSocket: NPS1}
      "2": {Memory_NUMANodesperSocket: NPS2}
      "4": {Memory_NUMANodesperSocket: NPS4}
    determinism:
      power: {Processors_DeterminismSlider: Power}
      performance: {Processors_DeterminismSlider: Performance}
    sev:
      "off": {Memory_SMEE: Disabled}
      sev: {Memory_SMEE: Enabled}
      sev-es: {Memory_SMEE: Enabled, Memory_SEV_ESASIDSpaceLimit: *asids}
      sev-snp:
        Memory_SMEE: Enabled
        Memory_SEV_ESASIDSpaceLimit: *asids
        Processors_SEV_SNPSupport: Enabled
        Processors_SNPMemoryRMPTableCoverage: Enabled
        DevicesandIOPorts_IOMMU: Enabled
  profiles:
    OperatingModes_ChooseOperatingMode: {custom: CustomMode, locks: [determinism, c_states, fabric_c_states]}

Supermicro:
  manufacturer: super ?micro
  pending_names: [SD]
  patches_current: true
  switches:
    l3_as_numa: ACPISRATL3CacheAsNUMADomain
    smt: SMTControl
    c_states: GlobalC_stateControl
    fabric_c_states: DFCstates
    iommu: IOMMU
  choices:
    nps:
      "0": {NUMANodesPerSocket: NPS0}
      "1": {NUMANodesPerSocket: NPS1}
      "2": {NUMANodesPerSocket: NPS2}
      "4": {NUMANodesPerSocket: NPS4}
      auto: {NUMANodesPerSocket: Auto}
    sev:
      "off": {SMEE: Disabled}
      sev: {SMEE: Enabled}
      sev-es: {SMEE: Enabled, SEV_ESASIDSpaceLimit: *asids}
      sev-snp:
        SMEE: Enabled
        SEV_ESASIDSpaceLimit: *asids
        SEV_SNPSupport: Enabled
        SNPMemory_RMPTable_Coverage: Enabled
        IOMMU: Enabled
