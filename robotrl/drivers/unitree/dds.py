"""One participant on Cyclone DDS, of the version that the robots run."""

import functools
import importlib.metadata
import socket
from typing import Any
from xml.sax.saxutils import quoteattr

from robotrl.drivers.unitree.messages import Layout, Record
from robotrl.errors import InputError, unknown

VERSION = "0.10.2"
LOOPBACK = "lo"
STATE_TOPIC, COMMAND_TOPIC = "rt/lowstate", "rt/lowcmd"


def _check_version() -> None:
    """Before the import: version 11 crashes a 0.10.2 peer, such as the robot, merely by meeting it."""
    try:
        found = importlib.metadata.version("cyclonedds")
    except importlib.metadata.PackageNotFoundError:
        found = None
    if found != VERSION:
        instead = f"not {found}" if found else "which is not installed"
        raise InputError(f"Unitree's robots need the package cyclonedds=={VERSION}, {instead}: see hardware/README.md")


_check_version()

from cyclonedds.core import DDSException, Policy, Qos  # noqa: E402
from cyclonedds.domain import Domain, DomainParticipant  # noqa: E402
from cyclonedds.idl import annotations, make_idl_struct, types  # noqa: E402
from cyclonedds.pub import DataWriter  # noqa: E402
from cyclonedds.sub import DataReader  # noqa: E402
from cyclonedds.topic import Topic  # noqa: E402

_NUMBERS = {
    "u1": types.uint8,
    "<u2": types.uint16,
    "<u4": types.uint32,
    "<i2": types.int16,
    "<i4": types.int32,
    "<f4": types.float32,
}
_XCDR1 = Policy.DataRepresentation(use_cdrv0_representation=True)
# The participants of a process share each domain, and its interface.
_domains: dict[int, tuple[str, Domain]] = {}


def struct_type(type_name: str, /, **fields: Any) -> Any:
    kind = make_idl_struct(type_name.rpartition(".")[2], type_name, fields)
    return annotations.final(annotations.autoid("sequential")(kind))


@functools.cache
def _declared(layout: Layout) -> Any:
    """The type that discovery announces. Its samples are bare payloads: the binding's own codec is too slow."""
    fields = {}
    for name, (kind, count) in layout.fields.items():
        member = _declared(kind) if isinstance(kind, Layout) else _NUMBERS[kind]
        fields[name] = types.array.__class_getitem__((member, count)) if count else member
    declared = struct_type(layout.type_name, **fields)

    def wrap(payload: bytes) -> Any:
        sample = object.__new__(declared)
        sample.payload = payload
        return sample

    declared.deserialize = staticmethod(wrap)
    declared.serialize = lambda sample, **_: sample.payload
    return declared


def _configuration(interface: str) -> str:
    """Given as text, so that CYCLONEDDS_URI cannot lead to another network."""
    if interface != LOOPBACK:
        return f"<General><Interfaces><NetworkInterface name={quoteattr(interface)}/></Interfaces></General>"
    return (
        "<General><Interfaces><NetworkInterface address='127.0.0.1'/></Interfaces>"
        "<AllowMulticast>false</AllowMulticast></General>"
        "<Discovery><ParticipantIndex>auto</ParticipantIndex><Peers><Peer address='127.0.0.1'/></Peers></Discovery>"
    )


def _configure(interface: str, domain: int) -> None:
    known = [LOOPBACK, *(name for _, name in socket.if_nameindex())]
    if interface not in known:
        raise unknown("network interface", interface, set(known))
    if domain not in _domains:
        try:
            _domains[domain] = interface, Domain(domain, _configuration(interface))
        except DDSException as error:
            if error.code == DDSException.DDS_RETCODE_PRECONDITION_NOT_MET:
                cause = "this process already uses it; give ROS another ROS_DOMAIN_ID"
            else:
                cause = "the interface must be up and have an IPv4 address, and the domain a free port"
            raise InputError(f"cannot open DDS domain {domain} on {interface}: {cause}") from error
    if _domains[domain][0] != interface:
        raise InputError(f"this process already uses DDS domain {domain} on {_domains[domain][0]}, not {interface}")


class Participant:
    """Its readers do not hear its own writers. Nothing here waits for a peer, and nothing calls back."""

    def __init__(self, interface: str, domain: int) -> None:
        _configure(interface, domain)
        self._participant, self._domain = DomainParticipant(domain), domain

    def reader(self, topic: str, kind: Any, depth: int) -> DataReader:
        qos = Qos(Policy.Reliability.BestEffort, Policy.History.KeepLast(depth), Policy.IgnoreLocal.Participant, _XCDR1)
        return DataReader(self._participant, Topic(self._participant, topic, kind), qos)

    def writer(self, topic: str, kind: Any) -> DataWriter:
        return DataWriter(self._participant, Topic(self._participant, topic, kind), Qos(_XCDR1))

    def close(self) -> None:
        """Tell peers at once that the readers and writers are gone. The binding has no way to but `__del__`."""
        self._participant.__del__()
        # Cyclone tidies up on a thread that needs the interpreter, so have that finished before Python exits.
        if self._domain in _domains and not _domains[self._domain][1].get_participants():
            _domains.pop(self._domain)[1].__del__()


def take(reader: DataReader, most: int) -> list[Any]:
    """What has arrived, oldest first, without the notices that a writer has left."""
    return [sample for sample in reader.take(most) if sample.sample_info.valid_data]


class Inbox:
    """The last `depth` messages of a topic."""

    def __init__(self, participant: Participant, topic: str, layout: Layout, depth: int = 1) -> None:
        self._reader, self._depth = participant.reader(topic, _declared(layout), depth), depth

    def take(self) -> list[tuple[int, bytes]]:
        """Each one's sender and payload, oldest first."""
        return [(sample.sample_info.publication_handle, sample.payload) for sample in take(self._reader, self._depth)]


class Outbox:
    def __init__(self, participant: Participant, topic: str, layout: Layout) -> None:
        self._layout, self._writer = layout, participant.writer(topic, _declared(layout))

    def send(self, record: Record) -> None:
        self._writer.write(_declared(self._layout).deserialize(self._layout.encode(record)))
