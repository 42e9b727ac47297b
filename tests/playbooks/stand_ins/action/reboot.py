"""Takes the place of ansible-core's reboot action, and logs when each reboot starts and ends."""

import time

from ansible.plugins.action import ActionBase

from tests.support.rebooting import GrubHost


class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        name = task_vars["inventory_hostname"]
        with open("reboots.log", "a", buffering=1) as log:
            print(f"down:{name}", file=log)
            time.sleep(0.3)
            GrubHost(task_vars["simulated_root"]).power_cycle()
            print(f"up:{name}", file=log)
        return {"rebooted": True}
