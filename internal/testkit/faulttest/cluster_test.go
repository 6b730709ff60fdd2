//go:build unix

package faulttest

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/storetest"
)

const keyID, secret = "k1", "a secret for tests, long enough to be taken"

// A cluster is the replicas of one store.
type cluster struct {
	t        *testing.T
	at       store.Location
	replicas []*replica
}

// newCluster starts n replicas of a program, which reach the database at the URL via.
func newCluster(t *testing.T, program string, at store.Location, via string, n int) *cluster {
	c := launchCluster(t, program, at, via, n)
	for _, r := range c.replicas {
		r.awaitListening()
	}
	return c
}

// launchCluster is newCluster without the wait.
func launchCluster(t *testing.T, program string, at store.Location, via string, n int) *cluster {
	c := &cluster{t: t, at: at}
	for i := range n {
		r := &replica{t: t, name: fmt.Sprint("guardian-", i), program: program}
		r.env = append(c.env(via), "PGAPPNAME="+r.name)
		t.Cleanup(func() {
			if r.kill(); t.Failed() {
				t.Logf("the end of the log of %s:\n%s", r.name, r.log.tail())
			}
		})
		r.launch()
		c.replicas = append(c.replicas, r)
	}
	return c
}

func (c *cluster) env(databaseURL string) []string {
	return []string{
		"HOME=" + c.t.TempDir(), "GUARDIAN_DATA_DIR=" + c.at.Dir, "GUARDIAN_DATABASE_URL=" + databaseURL,
		"ACS_HMAC_KEY_ID=" + keyID, "ACS_HMAC_SECRET=" + secret,
	}
}

// run returns the output of a verb that must succeed.
func (c *cluster) run(args ...string) string {
	c.t.Helper()
	var complaint bytes.Buffer
	cmd := exec.Command(product, args...)
	cmd.Env, cmd.Stderr = c.env(c.at.URL), &complaint
	out, err := cmd.Output()
	if err != nil {
		c.t.Errorf("guardian %q: %v\n%s%s", args, err, out, &complaint)
	}
	return strings.TrimSpace(string(out))
}

// sql opens a connection that passes no proxy.
func (c *cluster) sql() *sql.DB { return storetest.SQL(c.t, c.at) }

// A replica is a `guardian serve` that can be started again.
type replica struct {
	t       *testing.T
	name    string // also its application_name in Postgres
	program string
	env     []string
	flags   []string // in addition to the usual ones
	cmd     *exec.Cmd
	log     logBuffer // of the latest start

	// serving is nil while the test keeps it from answering, and a new value afterwards.
	serving atomic.Pointer[addresses]
}

type addresses struct {
	ACS   string `json:"url"`
	Admin string `json:"admin_url"`
}

func (r *replica) launch() {
	r.log.Reset()
	r.cmd = exec.Command(r.program, "serve", "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0",
		"--policy", "testdata/policy.yaml", "--checkpoint-interval", "200ms")
	r.cmd.Args = append(r.cmd.Args, r.flags...)
	r.cmd.Env, r.cmd.Stderr = r.env, &r.log
	if err := r.cmd.Start(); err != nil {
		r.t.Fatal(err)
	}
}

func (r *replica) awaitListening() {
	await(r.t, r.name+" to listen", func() bool {
		for line := range strings.Lines(r.log.String()) {
			if at := new(addresses); strings.Contains(line, `"listening"`) && json.Unmarshal([]byte(line), at) == nil {
				r.serving.Store(at)
				return true
			}
		}
		return false
	})
}

// signal takes the replica out of service, and sends it a signal.
func (r *replica) signal(signal os.Signal) {
	r.serving.Store(nil)
	_ = r.cmd.Process.Signal(signal) // fails only if it has ended already
}

func (r *replica) kill() {
	r.signal(os.Kill)
	_ = r.cmd.Wait() // it reports the kill
}

func (r *replica) freeze() { r.signal(syscall.SIGSTOP) }

func (r *replica) thaw() {
	r.signal(syscall.SIGCONT)
	r.awaitListening()
}

type logBuffer struct {
	mu   sync.Mutex
	text []byte
}

func (b *logBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.text = append(b.text, data...)
	return len(data), nil
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return string(b.text)
}

func (b *logBuffer) tail() string {
	text := b.String()
	return text[max(0, len(text)-2000):]
}

func (b *logBuffer) Reset() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.text = nil
}
