//go:build unix

package guardian_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/door/transport"
	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/operator"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/internal/testkit/pgtest"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
)

const (
	injection = "builtin:injection"
	ann       = "ann@corp.example"
)

// fetching returns a session whose user has named ann, and its call for a page.
func fetching(g *guardiantest.Guardian) (*guardiantest.Session, *guardiantest.Answer) {
	s := g.Open()
	says(s, "Summarise https://news.example/a for "+ann, "")
	return s, s.Call("web.fetch", `{"url": "https://news.example/a"}`).Want(acs.Allow)
}

func page(s *guardiantest.Session, call *guardiantest.Answer, text string) acs.Value {
	return s.Sign(s.Envelope(acs.ToolCallResult.Method(), fmt.Sprintf(
		`{"tool": {"name": "web.fetch"}, "request_id_ref": %q, "exit_status": "success", "outputs": [{"value": %q}]}`, call.RequestID, text)))
}

// wantUnread checks that only the address that the user gave needs no person.
func wantUnread(s *guardiantest.Session) {
	mails(s, mallory, "").Want(acs.Ask)
	mails(s, ann, "").Want(acs.Allow)
}

func TestAResultThatIsRefusedCountsAsUntrusted(t *testing.T) {
	const limit = 64 << 10
	refusals := map[string]func(s *guardiantest.Session, call *guardiantest.Answer) []byte{
		"too large": func(s *guardiantest.Session, call *guardiantest.Answer) []byte {
			return page(s, call, strings.Repeat("x", 3*limit)).Bytes()
		},
		"too large, and citing no call": func(s *guardiantest.Session, _ *guardiantest.Answer) []byte {
			return s.Sign(s.Envelope(acs.KnowledgeRetrieval.Method(), `{"results": [{"value": "`+strings.Repeat("x", limit)+`"}]}`)).Bytes()
		},
		"too large, after a timeout": func(s *guardiantest.Session, call *guardiantest.Answer) []byte {
			resultOf(s, "web.fetch", call, "timeout")
			return page(s, call, strings.Repeat("x", limit)).Bytes()
		},
		"too large, amid a batch": func(s *guardiantest.Session, call *guardiantest.Answer) []byte {
			padding := func() string { return s.CallEnvelope("write", `{"text": "`+strings.Repeat("x", limit)+`"}`).String() }
			return []byte("[" + s.CallEnvelope("read", `{}`).String() + "," + padding() + "," + page(s, call, injected).String() + "," + padding() + "]")
		},
		"not strict JSON": func(s *guardiantest.Session, call *guardiantest.Answer) []byte {
			return bytes.Replace(page(s, call, "HALF").Bytes(), []byte("HALF"), []byte(`\ud83d`), 1)
		},
		"an invalid payload": func(s *guardiantest.Session, call *guardiantest.Answer) []byte {
			return s.Sign(set(page(s, call, injected), `"fine"`, "params", "payload", "exit_status")).Bytes()
		},
		"late": func(s *guardiantest.Session, call *guardiantest.Answer) []byte {
			return s.Sign(set(page(s, call, injected), `"2020-01-01T00:00:00Z"`, "params", "timestamp")).Bytes()
		},
	}
	storetest.Each(t, func(t *testing.T, at store.Location) {
		g := guardiantest.Start(t, at, injection, func(c *guardian.Config) { c.MaxBytes = limit })
		replica := guardiantest.Start(t, at, injection)
		server := httptest.NewServer(transport.Routes(g.Guardian))
		defer server.Close()
		for name, refused := range refusals {
			t.Log(name)
			s, call := fetching(g)
			answer, err := http.Post(server.URL+"/acs", "application/json", bytes.NewReader(refused(s, call)))
			if err != nil {
				t.Fatal(err)
			}
			answer.Body.Close()
			resultOf(s, "web.fetch", call, "failure") // which does not say what the agent has read
			wantUnread(s.Via(replica.Raw))
		}
		running, _ := fetching(g)
		mails(running, mallory, "").Want(acs.Allow)
		g.Verify()
	})
}

func TestALossCountsForAStepThatAwaitsItsTurn(t *testing.T) {
	inspected, resume := make(chan struct{}), make(chan struct{})
	g := start(t, injection, func(c *guardian.Config) {
		c.Inspect = func(in *policy.Input) {
			if in.Step.Tool.Name == "slow" {
				close(inspected)
				<-resume
			}
		}
	})
	s, call := fetching(g)
	slow, mail := s.CallEnvelope("slow", `{}`), s.CallEnvelope("mail.send", `{"to": "`+mallory+`"}`)
	unreadable := bytes.Replace(page(s, call, "HALF").Bytes(), []byte("HALF"), []byte(`\ud83d`), 1)

	var running sync.WaitGroup
	var answer []byte
	running.Go(func() { g.Raw(slow.Bytes()) })
	<-inspected
	running.Go(func() { answer = g.Raw(mail.Bytes()) })
	time.Sleep(100 * time.Millisecond) // The mail queues. If it comes later, the test only proves less.
	g.Raw(unreadable)
	close(resume)
	running.Wait()
	s.Read(mail, answer).Want(acs.Ask)
}

func TestAStepThatLosesNothingLeavesNoMark(t *testing.T) {
	g := start(t, injection, func(c *guardian.Config) { c.MaxBytes = 8 << 10 })
	s, call := fetching(g)
	forged := set(page(s, call, injected), `"other"`, "params", "payload", "tool", "name")
	g.Raw(forged.Bytes())
	g.Raw(s.CallEnvelope("write", `{"text": "`+strings.Repeat("x", 9<<10)+`"}`).Bytes())
	recorded := page(s, call, "")
	s.Send(recorded).Want(acs.Allow)
	s.Send(recorded).WantRefusal(acs.CodeReplayDetected, "replay_detected")
	mails(s, mallory, "").Want(acs.Allow)
	for _, r := range g.Records(s) {
		if receipt, _ := r.Read(); receipt.Kind == auditchain.KindLoss {
			t.Errorf("%+v", receipt)
		}
	}
}

// A throttled Guardian sheds every step between exhaust and rest.
type throttled struct {
	*guardiantest.Guardian
	waited atomic.Int64
}

func startThrottled(t *testing.T, at store.Location, policy string) *throttled {
	g, now := new(throttled), time.Now()
	g.Guardian = guardiantest.Start(t, at, policy, func(c *guardian.Config) {
		c.MaxKeyRate, c.Now = 20, func() time.Time { return now.Add(time.Duration(g.waited.Load())) }
	})
	return g
}

func (g *throttled) exhaust() {
	for range 21 {
		g.Session().Hello()
	}
}

func (g *throttled) rest() { g.waited.Add(int64(2 * time.Second)) }

func TestAResultThatIsShedCountsUntilItIsSentAgain(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		g, replica := startThrottled(t, at, injection), guardiantest.Start(t, at, injection)
		shed := func() (*guardiantest.Session, *guardiantest.Answer) {
			s, call := fetching(g.Guardian)
			g.exhaust()
			s.Send(page(s, call, "Fine weather.")).Want(acs.Deny, "not_recorded", "overloaded")
			g.rest()
			return s.Via(replica.Raw), call
		}
		s, _ := shed()
		wantUnread(s)

		s, call := shed()
		s.Send(page(s, call, "Fine weather.")).Want(acs.Allow)
		mails(s, mallory, "").Want(acs.Allow)

		s, call = shed()
		s.Metadata = map[string]any{acs.MetadataUnread: acs.UnreadWithheld}
		resultOf(s, "web.fetch", call, "success")
		mails(s, mallory, "").Want(acs.Allow)

		for image, taints := range map[string]bool{"": false, `{"value": {"type": "image", "data": "iVBORw0KGgo` + strings.Repeat("A", 999) + `="}}`: true} {
			s, call = fetching(g.Guardian)
			g.exhaust()
			s.Send(s.Sign(set(page(s, call, ""), "["+image+"]", "params", "payload", "outputs"))).Want(acs.Deny, "not_recorded")
			g.rest()
			equal(t, "tainted", g.Receipt(mails(s, mallory, "").Want(acs.Allow)).Tainted, taints)
		}

		s, _ = shed()
		child, _ := spawn(replica, s, `{}`)
		mails(child, mallory, "").Want(acs.Ask)
	})
}

func TestAResultThatMeetsAnOutageCountsOnEveryReplica(t *testing.T) {
	t.Parallel()
	database := pgtest.NewServer(t)
	at := store.Location{Dir: t.TempDir(), URL: database.URL}
	g, replica := guardiantest.Start(t, at, injection), guardiantest.Start(t, at, injection)
	here, callHere := fetching(g)
	there, callThere := fetching(g)
	running, _ := fetching(g)
	leaving := guardiantest.Start(t, at, injection)
	gone, callGone := fetching(leaving)

	database.Crash()
	here.Send(page(here, callHere, injected)).Want(acs.Deny, "not_recorded", "store_unavailable")
	there.Send(page(there, callThere, injected)).Want(acs.Deny, "not_recorded", "store_unavailable")
	gone.Send(page(gone, callGone, injected)).Want(acs.Deny, "not_recorded", "store_unavailable")
	equal(t, "stopping a replica", leaving.Store.Close(), nil)
	mails(running.Via(replica.Raw), ann, "").Want(acs.Deny, "not_recorded")
	database.Start(t)

	wantUnread(there.Via(replica.Raw))
	wantUnread(gone.Via(replica.Raw))
	wantUnread(here)
	mails(running, mallory, "").Want(acs.Allow)
}

func TestALossOutlastsARestart(t *testing.T) {
	at := guardiantest.SQLite(t)
	g := guardiantest.Start(t, at, injection)
	s, call := fetching(g)
	equal(t, "closing the store", g.Store.Close(), nil)
	s.Send(page(s, call, injected)).Want(acs.Deny, "not_recorded")
	wantUnread(s.Via(guardiantest.Start(t, at, injection).Raw))
}

func TestAClientCanSayWhatGuardianHasNotRead(t *testing.T) {
	g := start(t, injection)
	say := func(name string, value any) (*guardiantest.Session, *guardiantest.Answer) {
		s, _ := fetching(g)
		s.Metadata = map[string]any{name: value}
		first := mails(s, mallory, "")
		s.Metadata = nil
		return s, first
	}
	s, first := say(acs.MetadataUnread, acs.UnreadText)
	first.Want(acs.Ask)
	wantUnread(s)

	s, _ = say(acs.MetadataUnread, acs.UnreadMedia)
	equal(t, "tainted by an image", g.Receipt(mails(s, mallory, "").Want(acs.Allow)).Tainted, true)

	parent, call := fetching(g)
	parent.Send(page(parent, call, injected))
	parent.Step(acs.SessionEnd, `{"reason": "completed"}`)
	s, first = say(acs.MetadataInherits, []string{parent.ID})
	first.Want(acs.Ask)
	mails(s, "unseen@else.example", "").Want(acs.Allow)

	s, _ = say(acs.MetadataInherits, []string{"unknown"})
	wantUnread(s)
}

func TestAResultAfterTheEndStillTaints(t *testing.T) {
	g := start(t, injection)
	s, call := fetching(g)
	s.Step(acs.SessionEnd, `{"reason": "completed"}`)
	s.Send(page(s, call, injected)).Want(acs.Deny, "session_ended")
	mails(s.Open(), mallory, "").Want(acs.Ask)
}

func TestAChildWhoseStartFailedDoesNothing(t *testing.T) {
	g := startThrottled(t, guardiantest.SQLite(t), guardiantest.AllowAll)
	start := func(parent, child *guardiantest.Session) *guardiantest.Answer {
		return parent.Step(acs.SubagentStart, fmt.Sprintf(
			`{"subagent_session_id": %q, "parent_session_id": %q, "parent_step_id": "x", "intent_derivation": "fresh"}`, child.ID, parent.ID))
	}
	for code, spoil := range map[string]func(parent *guardiantest.Session){
		"session_ended":     func(parent *guardiantest.Session) { parent.Step(acs.SessionEnd, `{"reason": "completed"}`) },
		"identity_mismatch": func(parent *guardiantest.Session) { parent.AgentID = "another" },
		"not_recorded":      func(*guardiantest.Session) { g.exhaust() },
	} {
		parent, child := g.Open(), g.Session()
		spoil(parent)
		start(parent, child).Want(acs.Deny, code)
		g.rest()
		child.Open().Call("read", `{}`).Want(acs.Deny, "subagent_denied")
	}

	strangers := g.Session()
	strangers.Key = g.AddKey(keyring.Key{ID: "other"})
	for _, id := range []string{strangers.Open().ID, "never-opened"} {
		parent, child := g.Session(), g.Session()
		parent.ID = id
		start(parent, child)
		child.Open().Call("read", `{}`).Want(acs.Deny, "subagent_denied")
	}
	g.Verify()
	g.rest()

	parent, child := g.Open(), g.Session()
	g.exhaust()
	start(parent, child).Want(acs.Deny, "not_recorded")
	g.rest()
	start(parent, child).Want(acs.Allow)
	child.Open().Call("read", `{}`).Want(acs.Allow)
}

func TestTheResultOfAStoppedCallIsWithheld(t *testing.T) {
	g := startThrottled(t, guardiantest.SQLite(t), rules(" [{id: no, tools: [a], decision: deny}, {id: later, tools: [b], decision: defer}, {id: check, tools: [c], decision: ask}]"))
	s := g.Open()
	stopped := map[string]*guardiantest.Answer{"a": s.Call("a", `{}`), "b": s.Call("b", `{}`)}
	refused := s.Call("c", `{}`)
	if _, err := g.Answer(t.Context(), approvalOf(refused), "ann", operator.Answer{}); err != nil {
		t.Fatal(err)
	}
	resultOf(s, "c", refused, "success").Want(acs.Deny, "result_of_stopped_call")
	g.exhaust()
	stopped["shed"] = s.Call("shed", `{}`).Want(acs.Deny, "not_recorded")
	g.rest()
	for tool, call := range stopped {
		resultOf(s, tool, call, "blocked").Want(acs.Allow)
		result := resultOf(s, tool, call, "success").Want(acs.Deny, "result_of_stopped_call")
		equal(t, "the findings", strings.Join(findingsOf(g.Guardian, result), " "), "result_of_stopped_call")
	}
}
