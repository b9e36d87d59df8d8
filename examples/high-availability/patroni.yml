# One node's Patroni. Each node has its own name and addresses; the rest is the same on all.
scope: shop
name: node1
restapi:
  listen: 10.0.0.1:8008
  connect_address: 10.0.0.1:8008
etcd3:
  hosts: 10.0.0.9:2379

bootstrap:
  initdb: [data-checksums]
  dcs:
    ttl: 20
    loop_wait: 2
    retry_timeout: 5
    postgresql:
      use_pg_rewind: true
      parameters:
        shared_preload_libraries: snowflake_id
        snowflake_id.registry_file: /etc/snowflake_id/registry

postgresql:
  listen: 10.0.0.1:5432
  connect_address: 10.0.0.1:5432
  bin_dir: /usr/lib/postgresql/15/bin
  data_dir: /var/lib/postgresql/shop
  pgpass: /var/lib/postgresql/shop.pgpass
  parameters:
    unix_socket_directories: ''
  pg_hba:
    - host all all 10.0.0.0/24 scram-sha-256
    - host replication replicator 10.0.0.0/24 scram-sha-256
  authentication:
    superuser: { username: postgres, password: CHANGE-ME }
    replication: { username: replicator, password: CHANGE-ME }
