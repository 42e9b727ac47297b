# Managed by ccx.epyc, which overwrites any edit.
# kubelet does not start once its policies or reservations differ from its checkpoints. To take this in: drain the
# node, stop kubelet, merge this into its configuration, remove cpu_manager_state and memory_manager_state, start it.
# No kubelet was found, so L3 alignment (1.32 and later) is left out. Give the version in epyc_kubelet.
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cpuManagerPolicy: static
reservedSystemCPUs: "0-1"
topologyManagerPolicy: best-effort
systemReserved:
  memory: 394Mi
# reservedMemory must equal systemReserved + kubeReserved + memory.available, so all three are set here.
kubeReserved:
  memory: 0Mi
# kubelet's defaults. Naming one threshold would switch off the others.
evictionHard:
  memory.available: 100Mi
  nodefs.available: 10%
  nodefs.inodesFree: 5%
  imagefs.available: 15%
  imagefs.inodesFree: 5%
memoryManagerPolicy: Static
reservedMemory:
  - numaNode: 0
    limits:
      memory: 247Mi
  - numaNode: 1
    limits:
      memory: 247Mi
