"""Writes DeviceSession, which runs a model on a framework's own queue, and the optional header that declares it."""

from dataclasses import dataclass

from sofiegen.backends.cpp.text import around, block, indent
from sofiegen.backends.cpp.wrapping import wrapped
from sofiegen.backends.device.calling import WITH_WORKSPACE, grown_elements, grown_holders, retyped, run_call
from sofiegen.backends.session.doubles import overload
from sofiegen.backends.session.header import API, BANNER
from sofiegen.backends.session.interface import Interface, Parameter, declare, forward
from sofiegen.backends.session.namesakes import shorthand
from sofiegen.backends.session.source import metadata_definitions


@dataclass(frozen=True)
class NativeQueue:
    type: str
    declaration: str
    """The line that makes the type known."""


_CLASS = """\
// The model on one in-order queue or stream, which must outlive it. Every pointer is to that device's memory.
class DeviceSession {{
 public:
  // Loads the weights as Session does.
  {api}explicit DeviceSession({queue} queue, const std::string& weights_path = std::string());
  {api}static DeviceSession from_bytes({queue} queue, const void* data, std::size_t size);
  // Shares the weights of a session on the same device.
  {api}DeviceSession({queue} queue, const DeviceSession& other);
  // Moving copies. Copies share their queue and their scratch memory.
  DeviceSession(const DeviceSession&) = default;
  DeviceSession& operator=(const DeviceSession&) = default;

  // Adds the model's kernels to the queue. It waits only if it needs more scratch memory than ever before, or if a
  // size, a branch or a range check depends on the data.
{grows}{calls}

  // As in Session.
  {api}std::string metadata(const std::string& key) const;
  {api}std::vector<std::string> metadata_keys() const;

 private:
  struct Opened {{}};
  DeviceSession({queue} queue, std::shared_ptr<const void> weights, Opened);
{members}
}};"""

_GROWS = "  // An output whose size depends on the data is left in the session's memory, until the next call.\n"


def _parameters(interface: Interface) -> list[Parameter]:
    return retyped(interface, {output: f"const {element}*&" for output, element in grown_elements(interface).items()})


def _class(interface: Interface, queue: NativeQueue) -> str:
    result = interface.into_result
    calls, members = (
        [f"{API}{result} enqueue({declare(_parameters(interface))}) const;"],
        ["std::shared_ptr<void> state_;"],
    )
    if doubles := interface.for_doubles:
        parameters = _parameters(doubles)
        calls += overload(result, "enqueue", parameters, f"enqueue_doubles({forward(parameters)})")
        members.insert(0, f"{API}{result} enqueue_doubles({declare(parameters)}) const;")
    calls += shorthand(interface, f"{result} ", "enqueue", _parameters(interface), " const")
    text = _CLASS.format(
        api=API,
        queue=queue.type,
        grows=_GROWS * any(interface.grows),
        calls="\n".join(indent(calls)),
        members="\n".join(indent(members)),
    )
    return "\n".join(wrapped(text.split("\n")))


def write_device_header(interface: Interface, queue: NativeQueue, include: str) -> str:
    namespace = interface.namespace
    return (
        f"{BANNER}\n#pragma once\n\n{include}\n\n{queue.declaration}\n\n"
        f"namespace {namespace} {{\n\n{_class(interface, queue)}\n\n}}  // namespace {namespace}\n"
    )


def device_session(interface: Interface, queue: NativeQueue) -> list[str]:
    """With its declaration, so that the source is the same whether or not the header is asked for."""
    opened = "open(sofie_runtime::origin_of({}), rt::Device(queue))"
    return [
        "class SOFIE_HIDDEN_IN_PLUGIN DeviceSession;",
        *_class(interface, queue).splitlines(),
        "",
        *block(
            "static rt::Attached<Weights>& attached(const std::shared_ptr<void>& state)",
            ["return *static_cast<rt::Attached<Weights>*>(state.get());"],
        ),
        "",
        f"DeviceSession::DeviceSession({queue.type} queue, std::shared_ptr<const void> weights, Opened)",
        "    : state_(std::make_shared<rt::Attached<Weights>>(queue, std::move(weights))) {}",
        "",
        f"DeviceSession::DeviceSession({queue.type} queue, const std::string& weights_path)",
        f"    : DeviceSession(queue, {opened.format('weights_path')}, Opened()) {{}}",
        "",
        *block(
            f"DeviceSession DeviceSession::from_bytes({queue.type} queue, const void* data, std::size_t size)",
            [f"return {{queue, {opened.format('data, size')}, Opened()}};"],
        ),
        "",
        f"DeviceSession::DeviceSession({queue.type} queue, const DeviceSession& other)",
        "    : DeviceSession(queue, attached(other.state_).weights, Opened()) {}",
        "",
        *metadata_definitions("", "DeviceSession", "metadata_of(attached(state_).weights)"),
        *(line for variant in interface.variants for line in ("", *_enqueue(variant))),
    ]


def _enqueue(interface: Interface) -> list[str]:
    holders = grown_holders(interface)
    grown = {output: f"device_{output.name}" for output in holders}
    call = [
        *(f"{holders[output]} {name}(work);" for output, name in grown.items()),
        *run_call(interface, grown),
        *(f"{output.name} = {name}.data();" for output, name in grown.items()),
    ]
    enqueue = around("attached(state_).enqueue(", block(f"[&]({WITH_WORKSPACE})", call), ");")
    return block(
        f"{interface.into_result} DeviceSession::enqueue{interface.suffix}({declare(_parameters(interface))}) const",
        [f"check_sizes({forward(interface.sizes)});", *interface.giving_shapes(enqueue)],
    )
