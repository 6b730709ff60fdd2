package secret_test

import (
	"strings"
	"testing"

	"github.com/guardian/guardian/internal/redact/secret"
)

// fake makes the body of a token. Joining it at run time keeps scanners from
// taking this file for a leak.
func fake(n int) string { return strings.Repeat("A1B2C3D4", 20)[:n] }

func TestIssuedSecretsAreFoundWhereverTheyStand(t *testing.T) {
	for _, token := range []string{
		"AKIA" + fake(16), "ghp_" + fake(36), "github_pat_" + fake(60), "glpat-" + fake(20), "xoxb-1" + fake(30),
		"sk-ant-api03-" + fake(80), "sk-" + fake(48), "sk_live_" + fake(24), "AIza" + fake(35), "npm_" + fake(36),
		"SG." + fake(22) + "." + fake(43), "eyJ" + fake(20) + ".eyJ" + fake(40) + "." + fake(43),
		"-----BEGIN RSA PRIVATE KEY-----\n" + fake(64) + "\n" + fake(20) + "==\n-----END RSA PRIVATE KEY-----",
		`-----BEGIN PRIVATE KEY-----\n` + fake(64) + `\n-----END PRIVATE KEY-----`,
	} {
		for _, around := range []string{"§", "x §, y", `{"a":"§"}`, `line\n§ `, "https://h/?q=x%3D§&b", "MY_§ and §"} {
			text, want := strings.ReplaceAll(around, "§", token), strings.ReplaceAll(around, "§", secret.Hidden)
			if got := secret.Hide(text, secret.Find(text)); got != want {
				t.Errorf("%q became %q", text, got)
			}
		}
	}
}

func TestNamedValues(t *testing.T) {
	for _, around := range []string{
		"DB_PASSWORD=§ make", `{"apiKey": "§"}`, `{\"client_secret\":\"§\"}`, "aws_secret_access_key = §\n", "login --token § -v",
		"-H 'Authorization: Bearer §'", "Authorization: Basic §", "postgres://app:§@db/x", "https://h/?access_token=§&x=1",
	} {
		want := strings.ReplaceAll(around, "§", secret.Hidden)
		random, weak := strings.ReplaceAll(around, "§", fake(24)), strings.ReplaceAll(around, "§", "hunter2")
		if got := secret.Hide(random, secret.Find(random)); got != want {
			t.Errorf("Find: %q became %q", random, got)
		}
		if got := secret.Mask(weak); got != want || secret.Find(weak) != nil {
			t.Errorf("%q must be masked, yet raise no alarm; it became %q", weak, got)
		}
	}
}

func TestOrdinaryTextIsLeftAlone(t *testing.T) {
	for _, text := range []string{
		"grep -r 'BEGIN PRIVATE KEY' . | grep ghp_", `grep -e "-----BEGIN RSA PRIVATE KEY-----" ` + fake(30), "max_tokens=" + fake(20),
		"task-" + fake(40), "TOKEN=$GITHUB_TOKEN", `password: "${DB_PASSWORD}"`, "the token expired", "https://host:8080/a@b",
		"docker login --password-stdin -u me", "commit 4f2a9c1e7b3d5f60819a2b3c4d5e6f7081920a3b",
	} {
		if got := secret.Mask(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
	for _, code := range []string{"token := lexer.nextToken2(input)", "secret = config.oauth2_client_secret", "password: my-long-placeholder-1"} {
		if secret.Find(code) != nil {
			t.Errorf("%q raised an alarm", code)
		}
	}
}

func TestHideMergesOverlaps(t *testing.T) {
	if got := secret.Hide("0123456789", []secret.Span{{7, 8}, {0, 3}, {2, 5}, {1, 2}}); got != "[REDACTED]56[REDACTED]89" {
		t.Error(got)
	}
}

func FuzzMask(f *testing.F) {
	f.Add("a://u:p@h --token 'x' ghp_" + fake(30))
	f.Fuzz(func(t *testing.T, text string) {
		if masked := secret.Mask(text); secret.Find(text) != nil && !strings.Contains(masked, secret.Hidden) {
			t.Errorf("%q has a secret, yet became %q", text, masked)
		}
	})
}

func BenchmarkFind(b *testing.B) {
	for name, unit := range map[string]string{
		"prose": "go test ./internal/invoice/... -run TestRounding ", "starts": "eyJ-", "words": "eyJa ", "names": "token=", "headers": "-----BEGIN PRIVATE KEY----- ",
		"settings": "host=a password=b ", "urls": "a://b:", "queries": "token=a://?", "commands": `curl "echo `,
		"places": "curl sudo -S mysqladmin htpasswd -b ", "constants": "TOKEN ", "dots": "key.", "tokens": "ghp_" + fake(36) + "\n",
	} {
		text := strings.Repeat(unit, 1<<20/len(unit))
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				secret.Find(text)
			}
		})
		b.Run(name+"-mask", func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				secret.Mask(text)
			}
		})
	}
}
