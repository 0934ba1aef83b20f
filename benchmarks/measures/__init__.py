"""One module a measure. Each has `measure(quick) -> Findings`, which raises at a wrong answer."""

WITH_REAL_CLIS = ("real_clis", "warm", "manager_cost")
NAMES = (
    *("overhead", "changed_files", "cancel", "events", "responsiveness"),
    *("startup", "memory", "scale", "idle", "opt_in", "sandbox", "evidence", "isolate"),
    *WITH_REAL_CLIS,
)
