//go:build unix

package faulttest

import (
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/pgtest"
	"github.com/guardian/guardian/pkg/acs"
)

// documented returns the code of one language under a heading of a page in docs.
func documented(t *testing.T, page, heading, language string) (code string) {
	t.Helper()
	text, err := os.ReadFile("../../../docs/" + page)
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(text), "# "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n##")
	for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(section, -1) {
		code += block[1]
	}
	if code == "" {
		t.Fatalf("%s has no %s under %q", page, language, heading)
	}
	return code
}

// followBackupPage backs up and restores as docs/operations.md says, without the lines for
// the other kind of store. Then it does so again on a new machine.
func followBackupPage(s *story, otherStore, ownerURL string, loseDatabase func()) {
	t, dir := s.t, s.t.TempDir()
	follow := func(heading string) {
		t.Helper()
		script := documented(t, "operations.md", heading, "sh")
		s.shell(dir, regexp.MustCompile("(?m)^.*# "+otherStore+"$").ReplaceAllString(script, ""), "OWNER_URL="+ownerURL)
	}
	s.want(s.replicas[0], "pay", acs.Allow)
	follow("Back up")
	s.want(s.replicas[0], "refund", acs.Allow)

	s.killAll()
	follow("Restore")
	s.startAll()
	s.wantHalted("state_lost", "accept-loss")
	follow("When the store has lost records")
	s.want(s.replicas[0], "pay", acs.Deny, "idempotency_duplicate")

	s.killAll()
	if err := os.RemoveAll(s.at.Dir); err != nil {
		t.Fatal(err)
	}
	loseDatabase()
	follow("Restore")
	s.startAll()
	s.want(s.replicas[0], "pay", acs.Deny, "idempotency_duplicate")
	s.want(s.replicas[0], "spend", acs.Allow)
}

func TestBackupPageOnSQLite(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("sqlite3"); err != nil {
		t.Skip("skipped: sqlite3 is not installed")
	}
	s := startStory(newCluster(t, product, store.Location{Dir: t.TempDir()}, "", 1))
	followBackupPage(s, "Postgres", "", func() {})
}

func TestBackupPageUnderTheDocumentedRoles(t *testing.T) {
	t.Parallel()
	server := pgtest.NewServer(t)
	address, _ := url.Parse(server.URL) // pgtest made it
	administrator, password := address.User.Username(), "choose one"
	administratorPassword, _ := address.User.Password()
	as := func(role, password string) string {
		address.User, address.Path = url.UserPassword(role, password), "/guardian"
		return address.String()
	}
	owner := &cluster{t: t, at: store.Location{Dir: t.TempDir(), URL: as("guardian_owner", password)}}
	administer := func(script string) {
		t.Helper()
		owner.shell("", script, "PGHOST="+address.Hostname(), "PGPORT="+address.Port(),
			"PGUSER="+administrator, "PGPASSWORD="+administratorPassword)
	}
	// The prompt would read from the terminal, if there is one.
	administer(strings.Replace(documented(t, "sql.md", "Roles", "sh"), "--pwprompt", "", 1))
	pgtest.Exec(t, server.URL, `ALTER ROLE guardian_owner PASSWORD '`+password+`'`)
	owner.run("migrate")
	pgtest.Exec(t, as(administrator, administratorPassword), documented(t, "sql.md", "Roles", "sql"))
	owner.shell(t.TempDir(), `pg_dump --schema=guardian --file=dump "$AUDITOR"`,
		"AUDITOR="+as("guardian_auditor", password))

	at := store.Location{Dir: t.TempDir(), URL: as("guardian_server", password)}
	s := startStory(newCluster(t, product, at, at.URL, 1))
	followBackupPage(s, "SQLite", owner.at.URL, func() {
		administer(`dropdb --force guardian; createdb --owner guardian_owner guardian`)
	})
}
