# The commands with which frameworks and migration tools empty a database.
# Migrating forwards, showing the status, and going back one step all pass.

- program: prisma migrate reset, zenstack|zen migrate reset, supabase db reset, encore db reset, redwood|rw prisma migrate reset
  effect: destroys-data
  loss: This drops the database and makes it again, with none of its data.
  stop: [npx prisma migrate reset --force, pnpm prisma migrate reset, docker compose exec web npx prisma migrate reset, supabase db reset]
  pass: [npx prisma migrate dev --name add_orders, npx prisma migrate status, supabase db diff]

- program: prisma db push
  if-flags: --force-reset,--accept-data-loss
  effect: destroys-data
  loss: This drops whatever data does not fit the new schema, without asking.
  stop: npx prisma db push --accept-data-loss
  pass: npx prisma db push

- program: drizzle-kit push|push:*
  if-flags: --force
  effect: destroys-data
  loss: This drops whatever data does not fit the new schema, without asking.
  stop: npx drizzle-kit push --force
  pass: npx drizzle-kit generate

- program: rails, rake
  if-operand: '^db:(drop|reset|purge|truncate_all|migrate:reset|schema:load|structure:load|seed:replant|setup)(:\w+)?$'
  unless-env: RAILS_ENV=test
  unless-arguments: '^(.* )?(RAILS_ENV=test|-T|--tasks|-D|-n|--dry-run)( .*)?$'
  effect: destroys-data
  loss: This drops or empties the application's database.
  stop: [bin/rails db:reset, bundle exec rake db:drop db:create, rails db:schema:load]
  pass: [bin/rails db:migrate, rails db:migrate:status, RAILS_ENV=test bin/rails db:reset, rails db:test:prepare]

- program: rails|rake ** db:migrate
  if-operand: version=0
  effect: destroys-data
  loss: This undoes every migration, and so drops every table.
  stop: rails db:migrate VERSION=0
  pass: rails db:migrate VERSION=20240101120000

- program: artisan, sail, sail artisan|art, ace, spark, craft
  subcommand: migrate:fresh|migrate:refresh|migrate:reset|db:wipe|db:truncate|migration:fresh|migration:refresh|migration:reset
  unless-flags: --pretend --dry-run --env=testing
  effect: destroys-data
  loss: This drops every table of the application's database.
  stop: [php artisan migrate:fresh --seed, ./vendor/bin/sail artisan db:wipe, node ace migration:fresh]
  pass: [php artisan migrate, php artisan migrate:status, php artisan migrate:reset --pretend]

- program: manage.py, django-admin, django-admin.py, django
  subcommand: [flush|reset_db|reset_schema, migrate * zero]
  unless-flags: --plan
  effect: destroys-data
  loss: This deletes the data in the application's database.
  stop: [python manage.py flush --noinput, uv run ./manage.py migrate shop zero, python -m django flush]
  pass: [python manage.py migrate, python manage.py showmigrations, python manage.py sqlflush]

- program: alembic downgrade base, flask ** db downgrade base
  unless-flags: --sql
  effect: destroys-data
  loss: This undoes every migration, and so drops every table.
  stop: [alembic downgrade base, python -m alembic -c alembic.ini downgrade base]
  pass: [alembic upgrade head, alembic downgrade -1, alembic downgrade base --sql]

- program: >-
    console|doctrine doctrine:database:drop|doctrine:schema:drop|orm:schema-tool:drop|d:d:d|d:s:d,
    symfony console doctrine:database:drop|doctrine:schema:drop|d:d:d|d:s:d
  if-flags: -f,--force
  unless-flags: --env=test
  effect: destroys-data
  loss: This drops the application's database or all its tables.
  stop: php bin/console doctrine:database:drop --force
  pass: php bin/console doctrine:schema:drop --dump-sql

- program: console doctrine:fixtures:load|d:f:l, symfony console doctrine:fixtures:load|d:f:l
  unless-flags: --append --env=test --dry-run
  effect: destroys-data
  loss: This empties every table before it loads the fixtures.
  stop: php bin/console doctrine:fixtures:load -n
  pass: php bin/console doctrine:fixtures:load --append

- program: mix
  if-operand: ecto.drop|ecto.drop,|ecto.reset|ash.reset|ash_postgres.drop
  unless-env: MIX_ENV=test
  effect: destroys-data
  loss: This drops the application's database.
  stop: mix ecto.reset
  pass: [mix ecto.migrate, MIX_ENV=test mix ecto.reset]

- program: >-
    sequelize|sequelize-cli db:drop|db:migrate:undo:all|db:seed:undo:all, typeorm|typeorm-ts-node-* ** schema:drop,
    payload migrate:fresh|migrate:reset|migrate:refresh, mikro-orm migration:fresh, dotnet ef database drop,
    dotnet-ef database drop, dotnet ef database update 0, dotnet-ef database update 0, flyway ** clean,
    liquibase ** drop-all|dropall, mvn|mvnw ** flyway:clean|liquibase:dropall, gradle|gradlew ** flywayclean|*:flywayclean,
    diesel database reset|drop, sqlx database|db drop|reset, cargo sqlx database|db drop|reset,
    sea-orm-cli migrate fresh|refresh|reset, dbmate drop, goose ** reset, goose ** down-to 0, migrate drop,
    atlas schema clean, buffalo pop|db drop|reset, soda drop|reset, hanami db drop, wp db drop|reset|clean, wp site empty,
    drush sql:drop|sql-drop|site:install|si, airflow db reset, graphile-migrate reset, edgedb|gel database|branch wipe|drop
  unless-flags: --dry-run
  effect: destroys-data
  loss: This drops the application's database or all its tables.
  stop:
    - npx sequelize-cli db:drop
    - npx typeorm schema:drop -d src/data-source.ts
    - dotnet ef database drop --force
    - ./mvnw flyway:clean
    - sqlx database reset -y
    - goose postgres "$DATABASE_URL" reset
    - wp db reset --yes
  pass: [npx sequelize-cli db:migrate, dotnet ef database update, ./mvnw clean install, flyway info, goose status]

- program: mikro-orm schema:drop|schema:fresh
  if-flags: -r,--run
  effect: destroys-data
  loss: This drops every table of the application's database.
  stop: npx mikro-orm schema:fresh --run
  pass: npx mikro-orm schema:drop --dump

- program: knex migrate:rollback, mix ecto.rollback, migrate down, diesel migration revert|redo, hasura migrate apply
  if-arguments: '^(.* )?(--?all|--down[ =]all)( .*)?$'
  effect: destroys-data
  loss: This undoes every migration, and so drops every table.
  stop: [npx knex migrate:rollback --all, migrate -path db -database "$URL" down -all]
  pass: [npx knex migrate:rollback, migrate -path db -database "$URL" down 1]

- program: rails runner|r, artisan tinker, manage.py shell|shell_plus, django-admin shell
  if-arguments: '^(?s).*\b[A-Z]\w+(\.(delete_all|destroy_all)\b|::truncate\(|\.objects\.all\(\)\.delete\()'
  effect: destroys-data
  loss: This deletes every row of a table.
  stop: [bin/rails runner 'Order.delete_all', "python manage.py shell -c 'Order.objects.all().delete()'"]
  pass: bin/rails runner 'puts Order.count'

# What a project's script does cannot be seen, but these names leave little doubt.
- program: npm|pnpm|yarn|bun run|run-script, pnpm, yarn, make, just, task, mise run, deno task, composer, composer run|run-script
  subcommand: '^(?i)((db|database|prisma|migrate)[:_-](reset|drop|wipe|nuke|fresh)|(reset|drop|wipe|nuke)[:_-]?(db|database))$'
  unless-flags: -n,--dry-run
  effect: destroys-data
  loss: By its name, this script drops or empties the database.
  stop: [npm run db:reset, pnpm db:drop, make reset-db]
  pass: [npm run db:migrate, npm run db:reset:test, make db]
