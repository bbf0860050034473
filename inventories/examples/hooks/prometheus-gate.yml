# No node is drained while a critical alert is firing. The gate waits ten minutes, then stops the run.
# Copy this into group_vars/, or pass it with -e @prometheus-gate.yml.

prometheus_url: http://localhost:9090
prometheus_gate_query: ALERTS{alertstate="firing", severity="critical"}

kuberoll_before_drain:
  - name: Wait until no critical alert is firing
    uri:
      url: "{{ prometheus_url }}/api/v1/query"
      method: POST
      body_format: form-urlencoded
      body:
        query: "{{ prometheus_gate_query }}"
    delegate_to: localhost
    register: alerts
    # No answer, or a proxy's page in its place, keeps the gate shut.
    until: alerts.status == 200 and alerts.json is defined and alerts.json.data.result | length == 0
    retries: 40
    delay: 15
