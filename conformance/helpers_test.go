package conformance_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"sync/atomic"
	"testing"
	"time"

	"github.com/guardian/guardian/conformance"
	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/door/transport"
	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/operator"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/internal/testkit/pgtest"
	"github.com/guardian/guardian/pkg/acs"
)

func TestMain(m *testing.M) {
	code := m.Run()
	pgtest.Cleanup()
	os.Exit(code)
}

const testPolicy = "builtin:conformance"

func sqlite(t *testing.T) store.Location { return guardiantest.SQLite(t) }

// A subject is a real Guardian at a URL, with all that the runner can make use of.
type subject struct {
	conformance.Config
	current atomic.Pointer[guardiantest.Guardian]
}

func serve(t *testing.T, at store.Location, policy string, changes ...func(*guardian.Config)) *subject {
	t.Helper()
	s := &subject{Config: conformance.Config{Timeout: time.Minute}}
	s.Restart = func(context.Context) error {
		s.current.Store(guardiantest.Start(t, at, policy, changes...))
		return nil
	}
	s.Approve = func(ctx context.Context, ask acs.Value) error {
		_, err := s.current.Load().Answer(ctx, ask.Get("result", "policy_data", "approval", "id").Text(), "ann", operator.Answer{Approve: true})
		return err
	}
	check(t, s.Restart(t.Context()))
	s.URL = listen(t, func(w http.ResponseWriter, r *http.Request) {
		transport.Routes(s.current.Load().Guardian).ServeHTTP(w, r)
	})
	s.addKey(t, acs.HMACSHA256)
	return s
}

func (s *subject) addKey(t *testing.T, algorithm string) {
	g := s.current.Load()
	id := g.AddKey(keyring.Key{ID: fmt.Sprint("key-", len(s.Keys)), Algorithm: algorithm}).ID()
	check(t, g.Ring.Refresh(t.Context()))
	s.Keys = append(s.Keys, conformance.Key{ID: id, Algorithm: algorithm, Secret: g.Ring.Find(id).Secret})
}

func listen(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL + "/acs"
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run runs the cases that match a pattern.
func run(t *testing.T, config conformance.Config, only string) *conformance.Report {
	t.Helper()
	config.Only = regexp.MustCompile(only)
	report, err := conformance.Run(t.Context(), config)
	check(t, err)
	return report
}

// with returns the results of a status.
func with(report *conformance.Report, status conformance.Status) (results []conformance.Result) {
	for _, result := range report.Results {
		if result.Status == status {
			results = append(results, result)
		}
	}
	return results
}

// parse reads JSON that a test has written.
func parse(text string) acs.Value {
	value, err := acs.Parse([]byte(text))
	if err != nil {
		panic(err)
	}
	return value
}

// set returns v with the member at a path replaced by JSON, or removed by "".
func set(v acs.Value, json string, path ...string) acs.Value {
	switch {
	case len(path) > 0:
		return v.With(path[0], set(v.Get(path[0]), json, path[1:]...))
	case json == "":
		return acs.Value{}
	}
	return parse(json)
}
