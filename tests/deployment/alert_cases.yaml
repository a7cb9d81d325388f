rule_files: [../../helm/coilsight/files/alerts.yaml]
tests:
  - name: a healthy line
    interval: 1m
    input_series:
      - {series: 'coilsight_queue_capacity{job="c"}', values: 64x20}
      - {series: 'coilsight_frames_total{job="c", verdict="ok"}', values: 0+6000x20}
      - {series: 'coilsight_frames_total{job="c", verdict="undecided"}', values: 0+1x20}
      - {series: 'coilsight_rejections_total{job="c", reason="overloaded"}', values: 3x20}
      - {series: 'coilsight_rejections_total{job="c", reason="bad_input"}', values: 0x20}
      - {series: 'coilsight_store_up{job="c"}', values: 1x20}
      - {series: 'coilsight_dispositions_total{job="c", decision="release", by="rules"}', values: 0+1x20}
      - {series: 'coilsight_coverage{job="c", side="top"}', values: 0.999x20}
      - {series: 'coilsight_defects_total{job="c", kind="unknown"}', values: 0+3x20}
      - {series: 'coilsight_defects_total{job="c", kind="dross"}', values: 0+9x20}
      - {series: 'coilsight_plc_fault{job="c"}', values: 0x20}
      - {series: 'coilsight_plc_request_timestamp_seconds{job="c", protocol="modbus"}', values: 0+60x20}
      - {series: 'coilsight_outbox_age_seconds{job="c"}', values: 1x20}
      - {series: 'coilsight_camera_brightness{job="c", camera="1", source="camera"}', values: 120x20}
      - {series: 'coilsight_camera_brightness{job="c", camera="1", source="recipe"}', values: 128x20}
      - {series: 'coilsight_camera_sharpness{job="c", camera="1", source="camera"}', values: 0.02x20}
      - {series: 'coilsight_camera_sharpness{job="c", camera="1", source="recipe"}', values: 0.021x20}
      - {series: 'coilsight_camera_score{job="c", camera="1", source="camera", quantile="0.5"}', values: 0.5x20}
      - {series: 'coilsight_camera_score{job="c", camera="1", source="recipe", quantile="0.9"}', values: 0.7x20}
      - {series: 'coilsight_stage_seconds_bucket{job="c", stage="queue", le="1"}', values: 0+100x20}
      - {series: 'coilsight_stage_seconds_bucket{job="c", stage="queue", le="2.5"}', values: 0+100x20}
      - {series: 'coilsight_stage_seconds_bucket{job="c", stage="queue", le="+Inf"}', values: 0+100x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: []
  - name: the cameras stop
    interval: 1m
    input_series:
      - {series: 'coilsight_frames_total{job="c", verdict="ok"}', values: 0+6000x5 30000x15}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="CoilsightNoFrames"}', value: 1}]
  - name: the server is gone
    interval: 1m
    input_series:
      - {series: 'coilsight_queue_capacity{job="c"}', values: 64x3}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="CoilsightNoFrames"}', value: 1}]
  - name: a lamp fails
    interval: 1m
    input_series:
      - {series: 'coilsight_frames_total{job="c", verdict="ok"}', values: 0+6000x20}
      - {series: 'coilsight_frames_total{job="c", verdict="undecided"}', values: 0+600x20}
      - {series: 'coilsight_rejections_total{job="c", reason="bad_input"}', values: 0x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="CoilsightUndecidedFrames"}', value: 1}]
  - name: frames wait
    interval: 1m
    input_series:
      - {series: 'coilsight_stage_seconds_bucket{job="c", stage="queue", le="1"}', values: 0+50x20}
      - {series: 'coilsight_stage_seconds_bucket{job="c", stage="queue", le="2.5"}', values: 0+100x20}
      - {series: 'coilsight_stage_seconds_bucket{job="c", stage="queue", le="+Inf"}', values: 0+100x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="CoilsightSlow"}', value: 1}]
  - name: frames are refused
    interval: 1m
    input_series:
      - {series: 'coilsight_rejections_total{job="c", reason="overloaded"}', values: 0+5x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="CoilsightOverloaded"}', value: 1}]
  - name: a lamp dims
    interval: 1m
    input_series:
      - {series: 'coilsight_camera_brightness{job="c", camera="1", source="camera"}', values: 85x20}
      - {series: 'coilsight_camera_brightness{job="c", camera="1", source="recipe"}', values: 128x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="CoilsightCameraDrift"}', value: 1}]
  - name: a lens fogs
    interval: 1m
    input_series:
      - {series: 'coilsight_camera_sharpness{job="c", camera="1", source="camera"}', values: 0.012x20}
      - {series: 'coilsight_camera_sharpness{job="c", camera="1", source="recipe"}', values: 0.02x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="CoilsightCameraDrift"}', value: 1}]
  - name: scores creep up
    interval: 1m
    input_series:
      - {series: 'coilsight_camera_score{job="c", camera="1", source="camera", quantile="0.5"}', values: 0.8x20}
      - {series: 'coilsight_camera_score{job="c", camera="1", source="recipe", quantile="0.9"}', values: 0.7x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="CoilsightCameraDrift"}', value: 1}]
  - name: the database is lost
    interval: 1m
    input_series:
      - {series: 'coilsight_store_up{job="c"}', values: 1 1 0x18}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="CoilsightStoreFailing"}', value: 1}]
  - name: a coil was not all seen
    interval: 1m
    input_series:
      - {series: 'coilsight_coverage{job="c", side="top"}', values: 0.9x20}
      - {series: 'coilsight_dispositions_total{job="c", decision="release", by="rules"}', values: 0+1x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="CoilsightLowCoverage"}', value: 1}]
  - name: coils are held
    interval: 1m
    input_series:
      - {series: 'coilsight_dispositions_total{job="c", decision="hold", by="rules"}', values: 0+1x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="CoilsightCoilsHeld"}', value: 1}]
  - name: a new kind of defect comes
    interval: 1m
    input_series:
      - {series: 'coilsight_defects_total{job="c", kind="unknown"}', values: 0+9x20}
      - {series: 'coilsight_defects_total{job="c", kind="dross"}', values: 0+1x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="CoilsightUnknownDefects"}', value: 1}]
  - name: a camera falls behind
    interval: 1m
    input_series:
      - {series: 'coilsight_plc_fault{job="c"}', values: 1x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="CoilsightPlcFault"}', value: 1}]
  - name: the PLC stops asking
    interval: 1m
    input_series:
      - {series: 'coilsight_plc_request_timestamp_seconds{job="c", protocol="modbus"}', values: 0+60x5 300x15}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="CoilsightPlcSilent"}', value: 1}]
  - name: the MES is down
    interval: 1m
    input_series:
      - {series: 'coilsight_outbox_age_seconds{job="c"}', values: 0+60x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="CoilsightMesBehind"}', value: 1}]
