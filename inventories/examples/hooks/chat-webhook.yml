# Tells a chat channel how the run is going, through a webhook that takes {"text": "..."}.
# Copy this into group_vars/, or pass it with -e @chat-webhook.yml.
# The URL is a secret, so it comes from the environment. A vault would do as well.

chat_webhook_url: "{{ lookup('env', 'CHAT_WEBHOOK_URL') }}"

kuberoll_before_run:
  - name: Announce the start
    uri: &post
      url: "{{ chat_webhook_url }}"
      method: POST
      body_format: json
      status_code: [200, 201, 202, 204]
      body:
        text: Cluster maintenance has begun.
    delegate_to: localhost
    run_once: true
    retries: 3

kuberoll_after_uncordon:
  - name: Announce the node
    uri:
      <<: *post
      body:
        text: "{{ kuberoll_node }} is back in service."
    delegate_to: localhost
    retries: 3

kuberoll_after_run:
  - name: Announce the end
    uri:
      <<: *post
      body:
        text: Cluster maintenance is over.
    delegate_to: localhost
    run_once: true
    retries: 3
