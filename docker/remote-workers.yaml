# Lets workers on other machines reach Redis and PostgreSQL, at this machine's address on a private network.
#   docker compose -f compose.yaml -f docker/remote-workers.yaml up --detach
services:
  redis:
    ports: ["${CLUSTER_ADDRESS:?set it to the address of this machine on a private network}:6379:6379"]
  postgres:
    ports: ["${CLUSTER_ADDRESS:?set it to the address of this machine on a private network}:5432:5432"]
