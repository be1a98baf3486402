"""What check.py runs on each backend, and what it expects that backend to lack."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Backend:
    name: str
    # Its driver takes no SPIR-V, so a target names an architecture too.
    translates: bool
    # From a pattern of traces to a part of the reason that replay must give for them.
    lacks: dict[str, str]
    # Methods of Check, in the report's order.
    parts: list[str]


COMMON_LACKS = {
    r"aot_cases\..*|ur_cases\.native_binary": "native binary",
    r"ur_cases\.cooperative_launch": "no cooperative launch",
}
WITHOUT_IMAGES = COMMON_LACKS | {r".*\.(sampled_)?image_.*": "no images"}
# The traces are replayed with no translator.
TRANSLATED = WITHOUT_IMAGES | {r".*\.address_in_a_specialisation_constant": "no stored translation"}

RESULTS = [
    "adapter_suite",
    "retargeted_traces",
    "planted_faults",
    "hashing",
    "recordings_on_the_gpu",
]
TRANSLATION = ["translation_on_demand", "stored_translations"]
CUDA = ["older_architecture", "kept_addresses", "foreign_binaries", "launch_cost", "kernel_speed"]

BACKENDS = {
    backend.name: backend
    for backend in [
        Backend("opencl", False, COMMON_LACKS, [*RESULTS, "adapter_cost"]),
        Backend("level_zero", False, WITHOUT_IMAGES, [*RESULTS, "adapter_cost"]),
        Backend("cuda", True, TRANSLATED, [*RESULTS, *TRANSLATION, *CUDA]),
        Backend("hip", True, TRANSLATED, [*RESULTS, *TRANSLATION, "adapter_cost"]),
    ]
}


def backend_of(target: str) -> Backend:
    return BACKENDS[target.partition(":")[0]]
