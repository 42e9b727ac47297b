"""A callback plugin that, once loaded, has our actions reach simulated hosts in place of running modules."""

from ansible.plugins.callback import CallbackBase

from ansible_collections.ccx.epyc.plugins.plugin_utils.action import EpycAction
from tests.support.rebooting import GrubHost


def call(action, module, args):
    return GrubHost(action.task_vars["simulated_root"]).target(action._task.check_mode).call(module, **args)


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "simulated_hosts"

    def __init__(self):
        super().__init__()
        EpycAction._call = call
