"""The robot's service that switches its built-in controller off."""

import json
import time

from robotrl.drivers.unitree.dds import Participant, struct_type, take, types
from robotrl.errors import InputError

REQUEST_TOPIC, RESPONSE_TOPIC = "rt/api/motion_switcher/request", "rt/api/motion_switcher/response"
CHECK_MODE, RELEASE_MODE = 1001, 1003
RETRY_S = 0.25

_API = "unitree_api.msg.dds_."
_BYTES = types.sequence.__class_getitem__(types.uint8)
Identity = struct_type(_API + "RequestIdentity_", id=types.int64, api_id=types.int64)
Lease = struct_type(_API + "RequestLease_", id=types.int64)
RequestPolicy = struct_type(_API + "RequestPolicy_", priority=types.int32, noreply=bool)
RequestHeader = struct_type(_API + "RequestHeader_", identity=Identity, lease=Lease, policy=RequestPolicy)
Request = struct_type(_API + "Request_", header=RequestHeader, parameter=str, binary=_BYTES)
Status = struct_type(_API + "ResponseStatus_", code=types.int32)
ResponseHeader = struct_type(_API + "ResponseHeader_", identity=Identity, status=Status)
Response = struct_type(_API + "Response_", header=ResponseHeader, data=str, binary=_BYTES)


class MotionSwitcher:
    def __init__(self, participant: Participant) -> None:
        self._requests = participant.writer(REQUEST_TOPIC, Request)
        self._responses = participant.reader(RESPONSE_TOPIC, Response, depth=16)

    def active_controller(self, timeout_s: float) -> str:
        """The name of the built-in controller, which is empty once it is released."""
        code, data = self._call(CHECK_MODE, timeout_s)
        try:
            name = json.loads(data)["name"]
        except (ValueError, TypeError, KeyError, RecursionError):
            name = None
        if code != 0 or not isinstance(name, str):
            raise InputError(f"the robot's motion switcher answered with code {code} and {data[:80]!r}")
        return name

    def release(self, timeout_s: float) -> None:
        """Return once the robot says that no controller of its own runs. It then goes limp."""
        deadline, code = time.monotonic() + timeout_s, 0
        while name := self.active_controller(timeout_s):
            if time.monotonic() > deadline:
                raise InputError(f"the robot keeps its built-in controller {name[:80]!r} running (code {code})")
            code, _ = self._call(RELEASE_MODE, timeout_s)
            time.sleep(RETRY_S)

    def _call(self, api: int, timeout_s: float) -> tuple[int, str]:
        """Ask again until answered, as what is sent before the two sides have found each other is lost."""
        deadline, asked = time.monotonic() + timeout_s, []
        while time.monotonic() < deadline:
            asked.append(Identity(time.monotonic_ns(), api))
            self._requests.write(Request(RequestHeader(asked[-1], Lease(0), RequestPolicy(0, False)), "{}", []))
            retry = time.monotonic() + 4 * RETRY_S
            while time.monotonic() < min(retry, deadline):
                for response in take(self._responses, 16):
                    if response.header.identity in asked:
                        return response.header.status.code, response.data
                time.sleep(0.01)
        raise InputError(f"the robot's motion switcher gave no answer in {timeout_s:g} s, so its controller may be on")
