# A hub behind Caddy, which gets and renews the certificate. The name must point at this machine.
#   export MMW_HUB_DOMAIN=memory.example.com
#   docker compose -f packaging/compose.yaml up -d
#   docker compose -f packaging/compose.yaml exec hub mmw-hub key add me
name: mmwd

services:
  hub:
    build:
      context: ..
      dockerfile: packaging/Containerfile
    environment:
      MMW_HUB_PUBLIC_URL: https://${MMW_HUB_DOMAIN:?Set MMW_HUB_DOMAIN to the name of this machine}
    volumes:
      - hub:/data
    tmpfs:
      - /tmp
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped

  proxy:
    image: docker.io/library/caddy:2
    environment:
      MMW_HUB_DOMAIN: ${MMW_HUB_DOMAIN}
    ports: ["80:80", "443:443"]
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - certificates:/data
    depends_on: [hub]
    restart: unless-stopped

volumes:
  hub:
  certificates:
