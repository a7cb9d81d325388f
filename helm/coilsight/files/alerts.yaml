groups:
  - name: coilsight
    rules:
      - alert: CoilsightNoFrames
        # The second half holds for a day after the last server has gone, when there is no rate left to be zero.
        expr: >-
          sum by (job) (rate(coilsight_frames_total[2m])) == 0
          or (count by (job) (last_over_time(coilsight_queue_capacity[1d])) unless count by (job) (coilsight_queue_capacity))
        for: 2m
        labels: {severity: critical}
        annotations: {summary: No strip is being inspected.}

      - alert: CoilsightUndecidedFrames
        expr: >-
          (sum by (job) (rate(coilsight_frames_total{verdict="undecided"}[2m]))
           + sum by (job) (rate(coilsight_rejections_total{reason=~"bad_input|too_large|unknown_recipe|failed"}[2m])))
          / sum by (job) (rate(coilsight_frames_total[2m])) > 0.01
        for: 1m
        labels: {severity: critical}
        annotations: {summary: Over 1% of the frames get no verdict.}

      - alert: CoilsightSlow
        # Time in the queue, because the engine's own is a hundredfold apart between a GPU and a CPU.
        expr: histogram_quantile(0.99, sum by (job, le) (rate(coilsight_stage_seconds_bucket{stage="queue"}[2m]))) > 1
        for: 2m
        labels: {severity: warning}
        annotations: {summary: Frames wait over a second for the engine.}

      - alert: CoilsightOverloaded
        expr: sum by (job) (rate(coilsight_rejections_total{reason=~"overloaded|deadline"}[2m])) > 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: Frames are refused for lack of capacity.}

      - alert: CoilsightCameraDrift
        expr: >-
          max by (job, camera) (
            abs(ln(coilsight_camera_brightness{source="camera"} / ignoring (source) coilsight_camera_brightness{source="recipe"})) > 0.3
            or abs(ln(coilsight_camera_sharpness{source="camera"} / ignoring (source) coilsight_camera_sharpness{source="recipe"})) > 0.4
            or coilsight_camera_score{source="camera", quantile="0.5"}
              > ignoring (source, quantile) coilsight_camera_score{source="recipe", quantile="0.9"})
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Camera {{ $labels.camera }} has drifted from what its recipe saw."}

      - alert: CoilsightStoreFailing
        expr: min by (job) (coilsight_store_up) == 0 or sum by (job) (rate(coilsight_store_dropped_total[2m])) > 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: Coils are not being recorded.}

      - alert: CoilsightLowCoverage
        expr: min by (job, side) (coilsight_coverage) < 0.99 and on (job) sum by (job) (increase(coilsight_dispositions_total[15m])) > 0
        labels: {severity: warning}
        annotations: {summary: "Under 99% of side {{ $labels.side }} of the last coil is known to have been inspected."}

      - alert: CoilsightCoilsHeld
        expr: sum by (job) (increase(coilsight_dispositions_total{decision="hold", by="rules"}[1h])) >= 3
        labels: {severity: warning}
        annotations: {summary: Three or more coils were held within an hour.}

      - alert: CoilsightUnknownDefects
        expr: >-
          sum by (job) (increase(coilsight_defects_total{kind="unknown"}[1h])) > 20
          and sum by (job) (rate(coilsight_defects_total{kind="unknown"}[1h])) / sum by (job) (rate(coilsight_defects_total[1h])) > 0.5
        labels: {severity: warning}
        annotations: {summary: Most defects are like no example. Review them.}

      - alert: CoilsightPlcFault
        expr: max by (job) (coilsight_plc_fault) == 1
        for: 1m
        labels: {severity: critical}
        annotations: {summary: The PLC is being shown a fault.}

      - alert: CoilsightPlcSilent
        expr: time() - max by (job) (coilsight_plc_request_timestamp_seconds) > 90
        for: 1m
        labels: {severity: critical}
        annotations: {summary: No PLC is reading the verdicts.}

      - alert: CoilsightMesBehind
        expr: max by (job) (coilsight_outbox_age_seconds) > 120
        labels: {severity: warning}
        annotations: {summary: A disposition has waited over two minutes for the MES.}
