//go:build unix

package faulttest

import (
	"bytes"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/guardian/guardian/internal/door/admin"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/pgtest"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/acs"
)

// A story is one agent and one approver who act in turn, so that a test knows what was
// stored last. It starts with an approval that has not been used.
type story struct {
	*cluster
	key   *acs.Key
	hello acs.ServerHello
	token string // ann's
}

func startStory(c *cluster) *story {
	s := &story{cluster: c, token: c.run("tokens", "add", "ann", "--role", "approver")}
	s.key, _ = acs.NewHMACKey(keyID, []byte(secret)) // both are valid
	r := c.replicas[0]
	s.hello = s.open(r, "s").Hello
	id := s.want(r, "refund", acs.Ask).PolicyData.Get("approval", "id").Text()
	if err := s.approver(r).Do(c.t.Context(), "approvals/"+id+"/approve", struct{}{}, new(struct{})); err != nil {
		c.t.Fatal(err)
	}
	return s
}

func (s *story) client(r *replica) *acs.Client {
	return &acs.Client{URL: r.serving.Load().ACS, Key: s.key, AgentID: "agent"}
}

func (s *story) open(r *replica, id string) *acs.Session {
	s.t.Helper()
	session, err := s.client(r).Open(s.t.Context(), id, acs.ClientHello{})
	if err != nil {
		s.t.Fatal(err)
	}
	return session
}

func (s *story) approver(r *replica) *admin.Client {
	return &admin.Client{URL: r.serving.Load().Admin, Token: s.token, Transport: http.DefaultTransport}
}

// call returns the signed answer to a call, sending it again while the store is out of reach.
func (s *story) call(r *replica, tool string) (result acs.Result) {
	s.t.Helper()
	session := s.client(r).Resume("s")
	session.Hello = s.hello
	await(s.t, "an answer that is not store_unavailable", func() bool {
		var err error
		result, err = session.Send(s.t.Context(), acs.Message{
			Method: acs.ToolCallRequest.Method(), Payload: acs.ToolCall(tool, map[string]any{"subject": "x"}),
		})
		if err != nil {
			s.t.Fatalf("%s on %s: %v", tool, r.name, err)
		}
		return !slices.Contains(result.ReasonCodes, "store_unavailable")
	})
	return result
}

func (s *story) want(r *replica, tool string, decision acs.Decision, codes ...string) acs.Result {
	s.t.Helper()
	got := s.call(r, tool)
	lacks := func(code string) bool { return !slices.Contains(got.ReasonCodes, code) }
	if got.Decision != decision || slices.ContainsFunc(codes, lacks) {
		s.t.Fatalf("%s on %s got %s %v, want %s %v", tool, r.name, got.Decision, got.ReasonCodes, decision, codes)
	}
	return got
}

// wantServed requires that every replica decides steps, with no operator's help.
func (s *story) wantServed() {
	s.t.Helper()
	for _, r := range s.replicas {
		s.want(r, "note", acs.Allow)
		if !r.ready() {
			s.t.Errorf("%s is not ready", r.name)
		}
	}
}

// wantHalted requires that no replica lets an agent or an approver do anything, and that
// each names the remedy. The first replica is asked last.
func (s *story) wantHalted(code, remedy string) {
	s.t.Helper()
	for _, r := range slices.Backward(s.replicas) {
		for _, tool := range []string{"refund", "pay", "spend", "note"} {
			if got := s.want(r, tool, acs.Deny, "not_recorded", code); !strings.Contains(got.Reasoning, remedy) {
				s.t.Errorf("the reasoning lacks %q: %s", remedy, got.Reasoning)
			}
		}
		_, err := s.client(r).Open(s.t.Context(), "new", acs.ClientHello{})
		if refusal, ok := errors.AsType[*acs.Error](err); !ok || !strings.Contains(refusal.Data.Message, remedy) {
			s.t.Errorf("a hello got %v", err)
		}
		if status := s.adminStatus(r); status != http.StatusServiceUnavailable || r.ready() {
			s.t.Errorf("%s is ready, or answers an approver with %d", r.name, status)
		}
		await(s.t, r.name+" to log the halt", func() bool {
			return strings.Contains(r.log.String(), "denying every step")
		})
	}
}

// wantLoss requires a halt that one command ends on every replica, and that the log keeps.
func (s *story) wantLoss() {
	s.t.Helper()
	s.wantHalted("state_lost", "`guardian accept-loss`")
	if log := s.replicas[0].log.String(); !strings.Contains(log, `"command":"guardian accept-loss`) {
		s.t.Errorf("the log does not name the command:\n%s", log)
	}
	s.run("accept-loss", "--reason", "a drill")
	for _, r := range s.replicas {
		await(s.t, r.name+" to be ready", r.ready)
	}
	s.open(s.replicas[0], "s") // the session may be among what was lost
	s.wantServed()
	log := s.run("audit", "tail", "--follow=false", "--json")
	if !strings.Contains(log, "store/accept-loss") || !strings.Contains(log, "a drill") {
		s.t.Errorf("the acceptance is not in the log:\n%s", log)
	}
	s.run("audit", "verify")
}

// adminStatus returns the HTTP status that ann gets for a list of approvals.
func (s *story) adminStatus(r *replica) int {
	s.t.Helper()
	address := r.serving.Load().Admin + "/v1/approvals"
	request, _ := http.NewRequestWithContext(s.t.Context(), http.MethodGet, address, nil) // it is valid
	request.Header.Set("Authorization", "Bearer "+s.token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode
}

// shell runs a script in a folder, with the cluster's settings and guardian on its PATH.
func (c *cluster) shell(dir, script string, env ...string) {
	c.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = append(c.env(c.at.URL), "PATH="+filepath.Dir(product)+":"+pgtest.Path())
	cmd.Env = append(cmd.Env, env...)
	if out, err := cmd.CombinedOutput(); err != nil {
		c.t.Fatalf("%s: %v\n%s", script, err, bytes.TrimSpace(out))
	}
}

// backUp copies the database alone to a file, and returns its path.
func (c *cluster) backUp() string {
	c.t.Helper()
	backup := filepath.Join(c.t.TempDir(), "backup")
	if c.at.URL != "" {
		c.shell("", `pg_dump --format=custom --file="$BACKUP" "$GUARDIAN_DATABASE_URL"`, "BACKUP="+backup)
		return backup
	}
	db := c.sql()
	defer db.Close()
	storetest.Exec(c.t, db, `VACUUM INTO ?`, backup)
	return backup
}

// restore puts a backup in the place of the database.
func (c *cluster) restore(backup string) {
	c.t.Helper()
	script := `rm -f "$GUARDIAN_DATA_DIR"/guardian.db*; cp "$BACKUP" "$GUARDIAN_DATA_DIR/guardian.db"`
	if c.at.URL != "" {
		script = `psql -c 'DROP SCHEMA guardian CASCADE' "$GUARDIAN_DATABASE_URL"; pg_restore --dbname="$GUARDIAN_DATABASE_URL" "$BACKUP"`
	}
	c.shell("", script, "BACKUP="+backup)
}

// copyFolder returns a copy of the data folder.
func (c *cluster) copyFolder() string {
	c.t.Helper()
	dir := c.t.TempDir()
	c.shell(dir, `cp -R "$GUARDIAN_DATA_DIR"/. .`)
	return dir
}

// addReplica starts one more replica, with a data folder of its own.
func (c *cluster) addReplica(dir, via string) *replica {
	r := newCluster(c.t, product, store.Location{Dir: dir, URL: c.at.URL}, via, 1).replicas[0]
	r.name = "the replica with its own folder"
	c.replicas = append(c.replicas, r)
	return r
}

func (c *cluster) killAll() {
	for _, r := range c.replicas {
		r.kill()
	}
}

func (c *cluster) startAll() {
	for _, r := range c.replicas {
		r.launch()
		r.awaitListening()
	}
}

// stop ends the replica in good order.
func (r *replica) stop() {
	r.signal(os.Interrupt)
	if err := r.cmd.Wait(); err != nil {
		r.t.Errorf("%s: %v", r.name, err)
	}
}

func (r *replica) ready() bool {
	response, err := http.Get(strings.TrimSuffix(r.serving.Load().ACS, "acs") + "readyz")
	if err != nil {
		r.t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

// eachStory runs a test on one replica of each kind of store.
func eachStory(t *testing.T, test func(t *testing.T, s *story)) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		test(t, startStory(newCluster(t, product, at, at.URL, 1)))
	})
}
