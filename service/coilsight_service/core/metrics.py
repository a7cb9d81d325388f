"""What the server tells Prometheus."""

from collections.abc import Mapping

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from coilsight.inspection.result import Verdict
from coilsight_service.core.outcome import Outcome, Refused
from coilsight_service.core.refusals import Reason
from coilsight_service.line.coil import DECISIONS, Disposition

LATENCY_BUCKETS_S = (0.00025, 0.0005, 0.001, 0.002, 0.003, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
STAGES = ("decode", "queue", "engine", "defects")
MAX_SIDES = 8  # clients name them, and each is a series


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.frames = Counter("coilsight_frames", "Frames answered.", ["recipe", "verdict"], registry=registry)
        self.rejections = Counter("coilsight_rejections", "Frames refused.", ["reason"], registry=registry)
        self.queue_depth = Gauge("coilsight_queue_depth", "Places taken in the queue.", registry=registry)
        self.queue_capacity = Gauge("coilsight_queue_capacity", "Places in the queue.", registry=registry)
        self.recipe = Gauge(
            "coilsight_recipe_info", "Recipes being served.", ["recipe", "version", "engine"], registry=registry
        )
        self.store_up = Gauge(
            "coilsight_store_up", "Whether the last write to the coil store worked.", registry=registry
        )
        self.store_backlog = Gauge("coilsight_store_backlog", "Frames waiting to be recorded.", registry=registry)
        self.store_errors = Counter("coilsight_store_errors", "Failed writes to the coil store.", registry=registry)
        self.store_dropped = Counter(
            "coilsight_store_dropped", "Frames that will never be recorded.", registry=registry
        )
        self.batch_size = Histogram(
            "coilsight_batch_size", "Tiles in an engine run.", buckets=(1, 2, 4, 8, 16), registry=registry
        )
        self.request_seconds = Histogram(
            "coilsight_request_seconds",
            "From a frame's arrival to its reply.",
            ["protocol"],
            buckets=LATENCY_BUCKETS_S,
            registry=registry,
        )
        stage_seconds = Histogram(
            "coilsight_stage_seconds",
            "A frame's time in a stage.",
            ["stage"],
            buckets=LATENCY_BUCKETS_S,
            registry=registry,
        )
        self._stages = {stage: stage_seconds.labels(stage) for stage in STAGES}
        self.defects = Counter(
            "coilsight_defects", "Defects in frames, by kind.", ["kind", "harmless"], registry=registry
        )
        self.dispositions = Counter(
            "coilsight_dispositions", "Dispositions given.", ["decision", "by"], registry=registry
        )
        self.coverage = Gauge(
            "coilsight_coverage", "Of the run that was graded last; 0 where unknown.", ["side"], registry=registry
        )
        self.plc_fault = Gauge("coilsight_plc_fault", "Whether the PLC is shown a fault.", registry=registry)
        self.plc_request = Gauge(
            "coilsight_plc_request_timestamp_seconds", "When a PLC last asked.", ["protocol"], registry=registry
        )
        self.outbox_waiting = Gauge(
            "coilsight_outbox_waiting", "Messages that the MES has not taken.", registry=registry
        )
        self.outbox_age = Gauge("coilsight_outbox_age_seconds", "Of the oldest of those.", registry=registry)
        self.webhooks = Counter("coilsight_webhooks", "Attempts to deliver one.", ["result"], registry=registry)
        # A series that is born with its first event hides that event from rate().
        for reason in Reason:
            self.rejections.labels(reason.label)
        for decision in DECISIONS:
            for by in ("rules", "person"):
                self.dispositions.labels(decision, by)

    def note_disposition(self, disposition: Disposition, coverage: Mapping[str, float | None]) -> None:
        self.dispositions.labels(disposition.decision, "person" if disposition.overruled_by else "rules").inc()
        self.coverage.clear()
        for side, share in list(coverage.items())[:MAX_SIDES]:
            self.coverage.labels(side).set(share or 0)

    def expect_recipe(self, name: str) -> None:
        for verdict in Verdict:
            self.frames.labels(name, verdict)
        self.defects.labels("unknown", "false")

    def totals(self) -> dict[str, int]:
        """Frames by verdict, and those refused."""
        totals = dict.fromkeys([*Verdict, "refused"], 0)
        for counter in (self.frames, self.rejections):
            for sample in (sample for family in counter.collect() for sample in family.samples):
                if sample.name.endswith("_total"):
                    totals[sample.labels.get("verdict", "refused")] += int(sample.value)
        return totals

    def count(self, outcome: Outcome) -> None:
        if isinstance(outcome, Refused):
            self.rejections.labels(outcome.refusal.reason.label).inc()
            return
        result = outcome.result
        self.frames.labels(result.recipe, result.verdict).inc()
        for harmless, found in (("false", result.defects), ("true", result.harmless)):
            for defect in found:
                self.defects.labels(defect.kind or "", harmless).inc()
        for stage, histogram in self._stages.items():
            if stage in result.timing_ms:
                histogram.observe(result.timing_ms[stage] / 1000)
