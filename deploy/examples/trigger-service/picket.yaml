# Lets another product use Picket as its trigger service. That product is triggers.py.
#
#   export PICKET_TOKEN=$(openssl rand -hex 24) ACME_TOKEN=$(openssl rand -hex 24)
#   export ACME_SECRET="whsec_$(openssl rand -base64 32)"
#   picket run picket.yaml &
#   python3 triggers.py 8080 curl=https://github.com/curl/curl/releases.atom
settings:
  api_token: "${{ env.PICKET_TOKEN }}"
  tokens:
    acme:
      token: "${{ env.ACME_TOKEN }}"
      role: edit
      prefix: "acme."
      channels: [acme]
      max_workflows: 500

channels:
  acme:
    type: webhook
    url: http://127.0.0.1:8080/events
    secret: "${{ env.ACME_SECRET }}"

workflows: {}
