package webhook_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/observe/webhook"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/acs"
)

// A receiver answers its first post with a status, and takes the others.
type receiver struct {
	status     int
	retryAfter string

	mu     sync.Mutex
	bodies []string
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.bodies = append(r.bodies, string(body))
	if len(r.bodies) == 1 {
		w.Header().Set("Retry-After", r.retryAfter)
		w.WriteHeader(r.status)
	}
}

func (r *receiver) posts() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.bodies
}

func start(t *testing.T, at store.Location, r *receiver) (*guardiantest.Guardian, string) {
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	announce := func(c *guardian.Config) { c.Announce = true }
	return guardiantest.Start(t, at, "{policy: p, default: ask}", announce), server.URL
}

func TestNothingIsSentUntilRetryAfterHasPassed(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		r := new(receiver)
		g, url := start(t, at, r)
		for name, c := range map[string]struct {
			status     int
			retryAfter string
			wait       time.Duration
		}{
			"seconds":     {http.StatusTooManyRequests, "60", time.Minute},
			"short":       {http.StatusTooManyRequests, "2", 2 * time.Second},
			"date":        {http.StatusServiceUnavailable, "DATE", 2 * time.Minute},
			"not said":    {http.StatusTooManyRequests, "", 5 * time.Second},
			"not a delay": {http.StatusTooManyRequests, "-7", 5 * time.Second},
		} {
			s := g.Open()
			s.Call("first", "{}").Want(acs.Ask)
			s.Call("second", "{}").Want(acs.Ask)
			refused := time.Now().Add(5 * time.Second).Truncate(time.Second)
			date := refused.Add(c.wait).UTC().Format(http.TimeFormat)
			r.status, r.retryAfter, r.bodies = c.status, strings.Replace(c.retryAfter, "DATE", date, 1), nil

			// Each round has a sender of its own, as another replica or a restart would.
			deliver := func(after time.Duration) error {
				now := func() time.Time { return refused.Add(after) }
				return (&webhook.Sender{Store: g.Store, URL: url + "/" + name, Now: now}).Deliver(t.Context())
			}
			if deliver(0) == nil {
				t.Errorf("%s: the refusal is not reported", name)
			}
			s.Call("third", "{}").Want(acs.Ask)
			if err := deliver(c.wait - time.Millisecond); err != nil || len(r.posts()) != 1 {
				t.Errorf("%s: %d posts before the time has passed, %v", name, len(r.posts()), err)
			}
			if err := deliver(c.wait); err != nil || len(r.posts()) != 4 {
				t.Errorf("%s: %d posts after the time has passed, %v", name, len(r.posts()), err)
			}
		}
	})
}

func TestAnAccountIsMasked(t *testing.T) {
	r := &receiver{status: http.StatusOK}
	g, url := start(t, guardiantest.SQLite(t), r)
	g.Open().Call("pay", `{"iban": "DE89370400440532013000", "card": 4111111111111111, "payee": "Acme"}`).Want(acs.Ask)
	if err := (&webhook.Sender{Store: g.Store, URL: url, Now: time.Now}).Deliver(t.Context()); err != nil {
		t.Fatal(err)
	}
	body := r.posts()[0]
	masked := strings.Contains(body, `"target":"[REDACTED]1111,Acme,[REDACTED]3000"`)
	if !masked || strings.Contains(body, "0532013") || strings.Contains(body, "41111") {
		t.Error(body)
	}
}
