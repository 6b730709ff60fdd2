# Databases. The check destroys-data reads the SQL, or the like, in a client's arguments and input.

- program: >-
    psql, pgcli, mysql, mariadb, mycli, mysqlsh, sqlite, litecli, duckdb, sqlcmd, invoke-sqlcmd, osql, mssql-cli, sqlplus, sql, usql,
    isql, clickhouse, clickhouse-client, cqlsh, snowsql, trino, presto, beeline, spark-sql, influx, cypher-shell,
    mongo, mongosh, ysqlsh, cockroach sql, snow sql, bq query, dolt sql, turso db shell, pscale shell, sqlite-utils,
    wrangler d1 execute, prisma db execute, supabase db query, heroku pg:psql|psql, railway connect,
    fly|flyctl postgres|pg|mpg connect, gcloud sql connect, gcloud spanner databases execute-sql|ddl,
    aws rds-data|redshift-data|athena|dynamodb *-statement|start-query-execution, rails db|dbconsole,
    manage.py|django-admin dbshell, console doctrine:query:sql|dbal:run-sql, wp db query|cli, drush sql:query|sql-query|sqlq
  if-check: destroys-data
  effect: destroys-data
  loss: This deletes or overwrites all the data of a table, a column or a database.
  stop:
    - psql shop -c 'DROP TABLE orders'
    - mysql shop -e'delete from orders'
    - echo 'TRUNCATE orders;' | docker exec -i db psql -U shop
    - sqlite3 shop.db 'UPDATE users SET email = NULL'
    - mongosh shop --eval 'db.orders.deleteMany({})'
    - npx wrangler d1 execute shop --remote --command='drop table orders'
  pass:
    - psql shop -c 'DELETE FROM orders WHERE id = 7'
    - psql shop -c "SELECT * FROM audit WHERE action = 'DROP TABLE orders'"
    - mongosh shop --eval 'db.orders.deleteMany({status:"test"})'

- program: dropdb, mysqladmin|mariadb-admin ** drop, pg_dropcluster, pg_resetwal
  unless-flags: --dry-run
  effect: destroys-data
  loss: This deletes a database and all its data.
  stop: [dropdb shop, mysqladmin -u root drop shop]
  pass: [dropdb --help, mysqladmin status]

- program: pg_restore
  if-flags: -c,--clean -d,--dbname
  effect: destroys-data
  loss: This drops the database's tables before it restores them, and loses all that is newer than the dump.
  stop: pg_restore --clean -d shop shop.dump
  pass: [pg_restore --list shop.dump, pg_restore -d empty shop.dump]

- program: mongorestore, mongoimport
  if-flags: --drop
  unless-flags: --dryRun
  effect: destroys-data
  loss: This drops each collection before it restores it, and loses all that is newer than the dump.
  stop: mongorestore --drop dump/
  pass: mongorestore dump/

- program: redis-cli, valkey-cli, keydb-cli, iredis
  if-operand: flushall|flushdb
  unless-operand: get|set|help|docs|info|config|acl|command
  effect: destroys-data
  loss: This deletes every key in the Redis database.
  stop: [redis-cli -h cache FLUSHALL, redis-cli -n 2 flushdb async]
  pass: [redis-cli DEL session:7, redis-cli GET flushall]

- program: redis-cli, valkey-cli, keydb-cli, iredis
  if-input: '^(?is)(.*\n)?\s*flush(all|db)\b'
  effect: destroys-data
  loss: This deletes every key in the Redis database.
  stop: echo FLUSHALL | redis-cli
  pass: echo PING | redis-cli

- program: etcdctl del
  if-flags: --prefix,--from-key
  effect: destroys-data
  loss: This deletes a whole range of keys from etcd.
  stop: etcdctl del --prefix /
  pass: etcdctl del /locks/job

- program: kafka-topics|kafka-topics.sh
  if-flags: --delete
  effect: destroys-data
  loss: This deletes a topic and all its messages.
  stop: kafka-topics.sh --bootstrap-server broker:9092 --delete --topic orders
  pass: kafka-topics.sh --bootstrap-server broker:9092 --list

- program: >-
    rabbitmqctl reset|force_reset|purge_queue|delete_queue|delete_vhost, rpk topic delete, influx delete,
    influx bucket delete, nodetool truncatehints, sqlite-utils drop-table, celery ** purge, neo4j-admin database delete
  effect: destroys-data
  loss: This deletes stored data or queued messages.
  stop: [rabbitmqctl purge_queue orders, influx bucket delete -n metrics]
  pass: [rabbitmqctl list_queues, influx bucket list]

- program: curl
  if-flags: -X,--request=delete
  if-arguments: '^(.* )?\S*:(9200|5984|6333/collections|7700/indexes)/[^/\s]+/?( .*)?$'
  effect: destroys-data
  loss: This deletes a whole index or database of a search or document store.
  stop: curl -X DELETE localhost:9200/orders
  pass: [curl -X DELETE localhost:9200/orders/_doc/7, curl -X DELETE localhost:3000/orders]
