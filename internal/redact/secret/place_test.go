package secret_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/guardian/guardian/internal/redact/secret"
)

// wantCertainty puts value for each § in the texts, and checks that just that is found,
// at the given certainty and at none above it.
func wantCertainty(t *testing.T, certainty secret.Certainty, value string, texts ...string) {
	t.Helper()
	for _, around := range texts {
		text := strings.ReplaceAll(around, "§", value)
		for least := secret.Possible; least <= secret.Certain; least++ {
			want := text
			if least <= certainty {
				want = strings.ReplaceAll(around, "§", secret.Hidden)
			}
			if got := secret.Hide(text, secret.Scan("", text, least)); got != want {
				t.Errorf("at certainty %d, %q became %q", least, text, got)
			}
		}
	}
}

// wantShown checks that the texts, with value for each §, reach a model as they are.
func wantShown(t *testing.T, value string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		text = strings.ReplaceAll(text, "§", value)
		if got := secret.Hide(text, secret.Scan("", text, secret.Likely)); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

// spellings returns the ways in which a text gives the value § to each of the names.
func spellings(names string) (texts []string) {
	for name := range strings.FieldsSeq(names) {
		texts = append(texts, name+"=§", `{"`+name+`": "§"}`, name+": §\n", "https://h/x?a=1&"+name+"=§&b", "list --"+name+" §")
	}
	return texts
}

func TestPageTokensAreNoSecrets(t *testing.T) {
	const names = `nextPageToken next_page_token pageToken page-token pagetoken nextpagetoken NextToken next-token
		NEXT_PAGE_TOKEN prevPageToken continuationToken NextContinuationToken paginationToken pagingToken
		starting-token $skiptoken %24deltatoken nextSyncToken resumeToken resumptionToken nextForwardToken
		cursor_token scrollToken pagingCookie startPageToken ClientRequestToken idempotency_token PublicKeyToken
		progressToken previousToken since_token until_token moreToken nextResultsToken next_link_token token_next`
	wantCertainty(t, 0, fake(48), spellings(names)...)
	wantCertainty(t, secret.Certain, "ghp_"+fake(36), spellings(names)...)
	wantCertainty(t, secret.Certain, fake(48), spellings(`token access_token refreshToken SessionToken id_token
		PAGE_ACCESS_TOKEN FB_PAGE_TOKEN NEXT_AUTH_TOKEN next_refresh_token PAGERDUTY_TOKEN exchange_token
		SYNC_SECRET CURSOR_API_KEY STATUSPAGE_TOKEN HOMEPAGE_TOKEN NEXT_GITHUB_TOKEN GITHUB_TOKEN_NEXT`)...)
}

func TestASecretsNameMayStandAnywhereInAName(t *testing.T) {
	const hex = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"
	wantCertainty(t, secret.Certain, hex, spellings(`SECRET_KEY_BASE secretKeyBase RAILS_MASTER_KEY APP_KEY
		API_KEY_PROD API_KEY_2 APIKey2 APIkey passPhrase GITHUB_TOKEN_CI DB_PASSWORD_STAGING JWT_SECRET_OLD client_secret_value
		AUTH_SALT LOGGED_IN_KEY APP_KEYS SERVICE_ROLE_KEY DB_PASS TEST_API_KEY CACHE_PASSWORD STRIPE_SECRET_KEY_TEST
		API_TOKENS APP_SECRETS ENC_KEY SIGN_KEY SUPABASE_SERVICE_KEY ACTIVE_RECORD_ENCRYPTION_PRIMARY_KEY validationKey
		play.http.secret.key api.key`)...)
	wantCertainty(t, secret.Certain, hex, "ENV SECRET_KEY_BASE §", "ENV['SECRET_KEY_BASE'] = '§'", "SECRET_KEY_BASE ?= §",
		"define( 'AUTH_KEY', '§' );", `SECRET_KEY: str = "§"`, "- name: SECRET_KEY_BASE\n  value: §\n",
		`{"name": "API_TOKEN", "value": "§"}`, `<add key="API_KEY" value="§"/>`, "SECRET_KEY_BASE: ${SECRET_KEY_BASE:-§}")
	wantCertainty(t, 0, hex, "ENV BUILD_SHA §", "['API_TOKEN', 'OAUTH2_K8S_S3_BUCKET'] §", "API_TOKEN §", "cache.key=§", "token.go:§")
	wantCertainty(t, secret.Certain, "base64:"+fake(43)+"=", "APP_KEY=§")
	wantCertainty(t, secret.Certain, "django-insecure-x7(k$q2m)p9#v!l4n^r8t*w1z&y5=a3b+c6d@e0f%g", "SECRET_KEY = '§'")
	wantCertainty(t, secret.Certain, "/"+fake(19)+"/"+fake(19), "aws_secret_access_key = §")
	wantCertainty(t, secret.Possible, "hunter2", "DB_PASSWORD_PROD=§", "DB_PASS=§", "MYSQL_PWD=§ mysql")

	wantCertainty(t, 0, hex, spellings(`SECRET_KEY_PATH TOKEN_URL TOKEN_CACHE_KEY CACHE_KEY SECRET_REVISION
		secret_version_id API_KEY_ID password_hash TOKEN_SHA256 tokenizer_revision SECRETS_COMMIT PUBLIC_KEY key
		primary_key sessionKey PRIMARY_KEY tokens SECRET_SCANNER_BUILD TOKEN_SERVICE_IMAGE TOKEN_SERVICE_RELEASE`)...)
	for _, value := range []string{
		"/run/secrets/" + hex, "./keys/" + hex, "certs/a1b2c3d4e5f6a7b8.pem", "https://vault.example/v1/" + hex,
		"arn:aws:kms:eu-west-1:1234:key/" + hex, "projects/shop/secrets/" + hex, "0x" + hex[:40],
		"Keys/Prod2024/a1b2c3d4.bin", "ghcr.io/shop/api:" + hex, "rate:user:" + hex, "1.4.6-beta1a2b3c4d",
	} {
		wantShown(t, value, "SECRET_KEY_BASE=§", "GOOGLE_APPLICATION_CREDENTIALS=§", `"token": "§"`)
	}
	wantShown(t, "token_budget=500 secret_scanning: enabled")
	if text := "token: https://h/?access_token=" + hex; secret.Find(text) == nil {
		t.Errorf("%q raised no alarm", text)
	}
}

func TestAMembersNameTellsOfItsValue(t *testing.T) {
	for name, want := range map[string]bool{"access_token": true, "SECRET_KEY_BASE": true, "pageToken": false, "id": false} {
		if found := secret.Scan(name, fake(48), secret.Certain) != nil; found != want {
			t.Errorf("%s: want %t", name, want)
		}
	}
}

// connectionStrings have § for their password and ¤ for their host.
var connectionStrings = []string{
	"postgres://app:§@¤/app", "DATABASE_URL='mysql+pymysql://app:§@¤:3306/app'", "redis://:§@¤:6379", "mongodb+srv://a:§@¤",
	"jdbc:postgresql://¤/app?user=app&password=§&ssl=true", "jdbc:mysql://¤/app?password=§",
	"jdbc:sqlserver://¤:1433;user=app;password=§;encrypt=true", "jdbc:oracle:thin:app/§@//¤:1521/app",
	"Driver={ODBC Driver 18};Server=tcp:¤,1433;Uid=app;Pwd=§;", "DRIVER=x;SERVER=¤;PWD={§}",
	`"Password=§;Data Source=¤;User Id=app"`, "Server=¤; User Id=app; Password=§; Pooling=true",
	"Server = ¤; Password = §;", `<add connectionString="Server=¤;Password='§'"/>`,
	`psql "host=¤ user=app password=§"`, "password=§ dbname=app host=¤", "host=¤ password='§' sslmode=require",
	"app:§@tcp(¤:3306)/app", "pgsql:host=¤;dbname=app;password=§", `{"url":"postgres:\/\/app:§@¤\/app"}`,
}

func connectionsTo(host string) (texts []string) {
	for _, text := range connectionStrings {
		texts = append(texts, strings.ReplaceAll(text, "¤", host))
	}
	return texts
}

func TestThePlaceMakesAPassword(t *testing.T) {
	for _, password := range []string{"hunter7x", "s3", "1234", "Pa55w0rd!", "p%40ss1"} {
		wantCertainty(t, secret.Certain, password, connectionsTo("db.example")...)
	}
	for _, host := range []string{"localhost", "127.0.0.1", "db", "host.docker.internal"} {
		wantCertainty(t, secret.Likely, "hunter7x", connectionsTo(host)...)
		wantCertainty(t, secret.Certain, fake(24), connectionsTo(host)...)
		wantShown(t, "postgres", connectionsTo(host)...)
	}
	wantCertainty(t, secret.Certain, "a@b/c", "Server=db.example;Pwd=§")
	wantCertainty(t, secret.Certain, "ab/cd", "postgres://app:§@db.example/app")
	wantCertainty(t, secret.Certain, "a b;c", "Server=db.example;Pwd={§};", "host=db.example password='§'")
	wantCertainty(t, secret.Certain, "swordfish", "host=db.example password=§", "Server=db.example;Pwd=§", "amqp://a:§@mq.example")
	wantCertainty(t, secret.Likely, "hunter7x", "cache.example:6380,password=§,ssl=True")

	for _, name := range []string{
		"$PGPASSWORD", "${DB_PASS}", "%DB_PASS%", "%s", "{password}", "{{.Password}}", "#{pw}", "<password>",
		"****", "password", "YOUR_PASSWORD", "cfg.Password", secret.Hidden,
		"args.secret", "__DB_PASSWORD__", "null", "None",
	} {
		wantShown(t, name, connectionsTo("db.example")...)
	}
	wantShown(t, "", "connect(host=h, user=u, password=pw1)", "connect(host=h,password=given)", `"host=" + h + " password=" + p + " x"`,
		`"Server=a.example;Pwd='" + p + "'"`, "this.user=a;this.password=b;", "user = u; password = given;", "USER=ada PWD=/home/ada",
		"https://a.example:8080?mail=ada@b.example", "docker://alpine:3.20@sha256:abc", "ssh://git@a.example:22/x", "password=hunter2",
		"jdbc:sqlserver://a.example:1433;user=ada@b.example", "UPDATE users SET password=? WHERE id=1",
		"SELECT 1 FROM users WHERE user=name AND password=hash")
}

func TestPasswordsInCommandsAreMasked(t *testing.T) {
	for _, password := range []string{"hunter2", "swordfish", "1234", "a!b#c"} {
		wantCertainty(t, secret.Possible, password,
			"mysql -u root -p§ shop", "/usr/bin/mysqldump -p'§' shop > a", "mysql.exe -h db \\\n  -p§", `sh -c "mysql -p§" && echo "a"`,
			"docker exec db mariadb -e 'select 1; select 2' -p§", `["mysql", "-u", "root", "-p§"]`, `{"command":"mysql -p\"§\" a"}`,
			"curl -u me:§ https://h", "curl 'https://h?a&b' --user 'me:§'", "curl -sSu me:§ h", "curl -ume:§ h", "curl --user=me:§ h",
			"sshpass -p § ssh -p 22 h", "sshpass -p§ scp -p a h:", `sshpass -p '§' ssh h "mysql -p§"`, "redis-cli -p 6379 -a § ping",
			"docker login -u me -p § r.example", "mongosh -u me -p §", "sqlcmd -S h -P §", "smbclient //h/s -U me%§", "unzip -P § a.zip",
			"openssl rsa -passin pass:§", "influx -password §", "echo § | sudo -S ls", "echo '§' | docker login --password-stdin",
			"SSHPASS=§ sshpass -e ssh h", "REDISCLI_AUTH=§ redis-cli", "twine upload -u me -p § a.whl", "plink -pw § h",
			"curl -x me:§@proxy.example:80 h", "skopeo copy --src-creds me:§ a b", "sqlplus -s scott/§@db", "sudo -S ls <<< §",
			"aws configure set aws_secret_access_key §",
			"htpasswd -bc users me §", "mysqladmin -u root password §", `mysql -e "CREATE USER a IDENTIFIED BY '§'"`,
			`psql -c "alter user a with password '§'"`)
	}
	wantCertainty(t, secret.Possible, "two words; more", "mysql -p'§' a", `curl -u "me:§" h`, `sshpass -p "§" ssh h`)
	wantCertainty(t, 0, "", "mkdir -p a/b", "ssh -p 22 h", "mysql -p shop", "mysql -P3306", `mysql -p"$PW"`, "mysql -p$PW",
		"mysql a && find . -print", "mongosh; mkdir -p a", "mongosh\nmkdir -p a", "sshpass -e ssh -p 22 h", "sshpass -f a ssh -p22 h",
		"curl -u me h", `curl -u "$USER:$PW" h`, "curl h | sort -u a:b", "docker run --name mysql -p3306:3306 mysql", "docker run -u 1:1 a",
		"redis-cli -p 6379", "echo a | sudo tee b", `echo "$PW" | sudo -S ls`,
		"docker exec mongo mkdir -p a", "find /var/lib/mysql -path a -prune -o -print0", "curl -x proxy.example:80 h",
		"htpasswd -c users me", "sqlplus / as sysdba", "sqlplus @sql/a.sql", "sudo tee a <<< b", `say "the password" twice`)
}

func TestSpansLieInTheTextAndGrowAsCertaintyFalls(t *testing.T) {
	pieces := strings.Fields(`mysql curl echo -p -u sudo -S password Pwd token host a.example :// : @ / ; = { } ' " \ , | ? & tcp( :thin: é
		API_KEY ENV ( ] key . value ${A:- <<< htpasswd -b`)
	pieces = append(pieces, " ", " ", "\n", fake(20))
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 30).Draw(t, "pieces"), "")
		for _, span := range secret.Scan("", text, secret.Possible) {
			if span.Start < 0 || span.End <= span.Start || span.End > len(text) {
				t.Fatalf("%q has the span %v", text, span)
			}
		}
		if secret.Find(text) != nil && secret.Mask(text) == text {
			t.Fatalf("%q has a secret, yet is not masked", text)
		}
	})
}
