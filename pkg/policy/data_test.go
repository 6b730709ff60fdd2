package policy_test

import (
	"strings"
	"testing"

	"github.com/guardian/guardian/pkg/acs"
)

// Each row's own examples show its program. These show the ways in which agents reach one.
const (
	losesData = `
bunx prisma migrate reset -f
npx -y prisma@latest migrate reset --force --skip-seed
npm exec -- prisma migrate reset
npm --prefix api exec prisma migrate reset
pnpm --filter api exec prisma migrate reset
pnpm -C api prisma migrate reset
yarn workspace api prisma migrate reset
./node_modules/.bin/prisma migrate reset
npx dotenv -e .env.local -- prisma migrate reset
npx cross-env NODE_ENV=development prisma migrate reset
doppler run -- npx prisma migrate reset
op run -- npx prisma migrate reset
railway run npx prisma migrate reset
yes | npx prisma migrate reset
heroku run -a shop rails db:reset
heroku run 'rake db:drop'
fly ssh console -C 'bin/rails db:reset'
kubectl exec deploy/web -- php artisan migrate:fresh
docker compose run --rm web python manage.py flush --no-input
docker compose exec -T app sh -c 'php artisan migrate:fresh --seed'
ddev exec php artisan migrate:fresh
ddev artisan migrate:fresh
lando artisan migrate:fresh
php -d memory_limit=1G artisan --env=production migrate:fresh
poetry run python3.12 -W ignore manage.py flush
.venv/bin/python src/manage.py flush
DISABLE_DATABASE_ENVIRONMENT_CHECK=1 RAILS_ENV=production bundle exec rails db:drop
ruby bin/rails db:drop:all
ssh db 'sudo -u postgres dropdb shop'
su - postgres -c "psql -c 'drop database shop'"
PGPASSWORD=x psql -h db -U app -d shop -Atc 'TRUNCATE TABLE orders CASCADE'
psql "$DATABASE_URL" <<< 'DROP SCHEMA public CASCADE'
for t in a b; do psql shop -c "DROP TABLE $t"; done
mysql -uroot -p"$PW" --execute="DROP DATABASE shop"
printf 'DELETE FROM orders;\n' | sqlite3 shop.db
sqlcmd -S db -Q "TRUNCATE TABLE dbo.Orders"
echo 'DROP TABLE orders' | npx prisma db execute --stdin
docker exec cache redis-cli -a "$PW" flushall
docker volume rm $(docker volume ls -q)
docker --context prod compose -f a.yml -p shop down -v
docker compose down -vt 1
sudo zfs destroy -r tank
aws --region eu-west-1 s3 rb s3://media --force
aws s3api delete-bucket --bucket media
aws-vault exec prod -- aws dynamodb delete-table --table-name orders
gcloud --project shop beta compute instances delete web
az storage blob delete-batch -s media
find . -type f -delete
find . -mindepth 1 -delete
git ls-files -z | xargs -0 rm -f
gh api -XDELETE /repos/acme/shop
gh api --method delete repos/acme/shop/git/refs/heads/main`

	keepsData = `
npx prisma generate
npx prisma migrate deploy
npx prisma migrate reset --help
echo 'run npx prisma migrate reset'
git commit -m 'DROP TABLE orders; rails db:reset'
grep -rn 'DROP TABLE' migrations/ && psql shop -c '\dt'
psql shop -c 'SELECT count(*) FROM orders'
psql "$DATABASE_URL" -c "SELECT 'TRUNCATE orders'"
psql shop -f migrations/001.sql
pg_dump --clean shop > shop.sql
sqlite3 shop.db .schema
redis-cli --scan --pattern 'test:*' | xargs redis-cli del
python manage.py makemigrations
python manage.py test flush
rails -T db:drop
docker compose down && docker compose up -d
docker run --rm -v data:/data alpine ls /data
docker volume inspect shop_pgdata
docker builder prune -f
kubectl get pods -l app=delete
kubectl rollout restart deployment web
kubectl explain delete
aws s3 cp report.csv s3://media/delete/
aws s3 sync s3://media ./media
aws ec2 delete-volume help
gcloud logging read delete
terraform plan -out destroy
terraform workspace select destroy
helm template shop .
find . -type f -name '*.pyc' -delete
find . -type d -empty -delete
find build -type f -delete
git ls-files '*.orig' | xargs rm
gh pr merge 7 --delete-branch
gh issue list --search delete
zfs list -t snapshot`
)

func TestWaysToLoseData(t *testing.T) {
	t.Parallel()
	set := load(t, "builtin:default")
	wantAll(t, set, acs.Ask, strings.Split(losesData, "\n")[1:]...)
	wantAll(t, set, acs.Allow, strings.Split(keepsData, "\n")[1:]...)
}
