"""Session::Workspace, which holds scratch memory for its caller. See core/workspace.hxx."""

from sofiegen.backends.cpp.text import block

_PUBLIC = """\

// Scratch memory for one call at a time. Any call takes one as its first argument, in place of its thread's memory.
class Workspace {{
 public:
  Workspace() = default;
  Workspace(Workspace&& other) noexcept {{ std::swap(memory_, other.memory_); }}
  Workspace& operator=(Workspace&& other) noexcept {{ return std::swap(memory_, other.memory_), *this; }}
  ~Workspace() {{ release(); }}

 private:
  friend class Session;
  {api}void release();
  sofie_workspace* memory_ = nullptr;
}};"""

_PRIVATE = """\
struct Lent {{
  {api}explicit Lent(Workspace& workspace);
  {api}~Lent();
  sofie_workspace* before;
}};"""


def workspace_members(api: str) -> list[str]:
    lines = _PUBLIC.format(api=api).split("\n")
    for name in ("infer", "infer_into", "infer_each", "infer_each_into"):
        lines += [
            "template <class First = Inputs, class... Rest>",  # So that it may be a braced list.
            f"auto {name}(Workspace& in, First&& a, Rest&&... b) const {{ return Lent(in), {name}(a, b...); }}",
        ]
    return lines


def private_workspace_members(api: str) -> list[str]:
    return _PRIVATE.format(api=api).split("\n")


def workspace_definitions(inline: str) -> list[str]:
    lend = [
        "if (!workspace.memory_) workspace.memory_ = new sofie_workspace();",
        "before = std::exchange(sofie_runtime::lent_workspace(), workspace.memory_);",
    ]
    return [
        # A static Workspace takes its destructor's address, which only position-independent code may do with ours.
        *block(
            f"{inline}void Session::Workspace::release()",
            ["if (memory_) sofie_runtime::empty_out(*memory_);", "delete memory_;"],
        ),
        "",
        *block(f"{inline}Session::Lent::Lent(Workspace& workspace)", lend),
        "",
        f"{inline}Session::Lent::~Lent() {{ sofie_runtime::lent_workspace() = before; }}",
    ]
