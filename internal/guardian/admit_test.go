package guardian_test

import (
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy"
)

// A crowded Guardian can keep calls at work, and notes the limits that are met.
type crowded struct {
	*guardiantest.Guardian
	entered, leave chan struct{}
	met            chan string
}

func startCrowded(t *testing.T, change func(*guardian.Config)) *crowded {
	g := &crowded{entered: make(chan struct{}), leave: make(chan struct{}), met: make(chan string, 100)}
	g.Guardian = start(t, guardiantest.AllowAll, change, func(c *guardian.Config) {
		c.Overloaded = func(limit string) { g.met <- limit }
		c.Inspect = func(in *policy.Input) {
			if in.Step.Tool.Name == "occupy" {
				g.entered <- struct{}{}
				<-g.leave
			}
		}
	})
	return g
}

// occupy keeps a call of the first key at work until release is called.
func (g *crowded) occupy(arguments string) (release func()) {
	s := g.Open()
	var occupant sync.WaitGroup
	occupant.Go(func() { s.Call("occupy", arguments) })
	<-g.entered
	return func() {
		g.leave <- struct{}{}
		occupant.Wait()
	}
}

func (g *crowded) openOther() *guardiantest.Session {
	s := g.Session()
	s.Key = g.AddKey(keyring.Key{ID: "other"})
	return s.Open()
}

func TestOneKeyLeavesPlacesForOthers(t *testing.T) {
	g := startCrowded(t, func(c *guardian.Config) { c.MaxInFlight = 2 })
	s, other := g.Open(), g.openOther()
	release := g.occupy("{}")
	wantUnrecorded(t, s, "overloaded")
	equal(t, "the limit", <-g.met, "max-key-in-flight")
	other.Call("read", "{}").Want(acs.Allow)
	release()
	s.Call("read", "{}").Want(acs.Allow)
}

func TestHugeStepsGoOneAtATimeAndHoldUpNoOthers(t *testing.T) {
	g := startCrowded(t, func(c *guardian.Config) { c.MaxMemory = 8 << 20 })
	s, other := g.Open(), g.openOther()
	// Few bytes, but so many values that it costs more than a key's share.
	huge := `{"n": [0` + strings.Repeat(",0", 10_000) + `]}`
	release := g.occupy(huge)
	other.Call("read", "{}").Want(acs.Allow)
	s.Call("read", "{}").Want(acs.Allow)
	other.Call("read", huge).Want(acs.Deny, "not_recorded", "overloaded")
	equal(t, "the limit", <-g.met, "max-memory")
	release()
	s.Call("read", huge).Want(acs.Allow)
	other.Call("read", huge).Want(acs.Allow)
}

func TestAHugeStepIsInFlightAsAnyOther(t *testing.T) {
	g := startCrowded(t, func(c *guardian.Config) { c.MaxMemory, c.MaxInFlight = 8<<20, 2 })
	s := g.Open()
	defer g.occupy(`{"n": [0` + strings.Repeat(",0", 10_000) + `]}`)()
	wantUnrecorded(t, s, "overloaded")
}

func TestOneKeyLeavesMemoryForOthers(t *testing.T) {
	g := startCrowded(t, func(c *guardian.Config) { c.MaxMemory = 8 << 20 })
	s, other := g.Open(), g.openOther()
	overHalfAShare := `{"n": [0` + strings.Repeat(",0", 4000) + `]}`
	defer g.occupy(overHalfAShare)()
	s.Call("read", overHalfAShare).Want(acs.Deny, "not_recorded", "overloaded")
	other.Call("read", overHalfAShare).Want(acs.Allow)
}

func TestOldRequestsUseUpNoRate(t *testing.T) {
	now := time.Now()
	g := startCrowded(t, func(c *guardian.Config) { c.MaxKeyRate, c.Now = 1, func() time.Time { return now } })
	s := g.Open()
	old := s.Sign(set(s.CallEnvelope("read", "{}"), `"2020-01-01T00:00:00Z"`, "params", "timestamp"))
	for range 20 {
		g.Raw(old.Bytes())
	}
	s.Call("read", "{}").Want(acs.Allow)
}

func TestAStopThatIsShedStillPassesTaint(t *testing.T) {
	var waited atomic.Int64
	now := time.Now()
	g := start(t, recipientPolicy, func(c *guardian.Config) {
		c.MaxKeyRate, c.Now = 10, func() time.Time { return now.Add(time.Duration(waited.Load())) }
	})
	for _, read := range []bool{false, true} {
		waited.Add(int64(time.Second))
		parent := g.Open()
		child, _ := spawn(g, parent, `{}`)
		if child.Call("x", "{}"); read {
			reads(child, "web", injected, "")
		}
		for range 10 {
			child.Call("x", "{}")
		}
		stops(parent, child, "").Want(acs.Allow, "not_recorded", "overloaded")
		waited.Add(int64(time.Second))
		if first := parent.Call("probe", "{}"); read {
			first.Want(acs.Deny, "tainted")
			mails(parent, mallory, "").Want(acs.Deny, "recipient")
		} else {
			equal(t, "the findings", strings.Join(findingsOf(g, first.Want(acs.Allow)), " "), "subagent_stop_missed")
			equal(t, "the next findings", len(findingsOf(g, parent.Call("probe", "{}"))), 0)
		}
	}
}

func TestRateIsPerKeyAndCountsEachRequestOfABatch(t *testing.T) {
	now := time.Now()
	g := startCrowded(t, func(c *guardian.Config) { c.MaxKeyRate, c.Now = 2, func() time.Time { return now } })
	s, other := g.Open(), g.openOther()
	for range 8 { // with the hello, all but one of the burst
		s.Call("read", "{}").Want(acs.Allow)
	}
	first, second := s.CallEnvelope("read", "{}"), s.CallEnvelope("read", "{}")
	var answers []acs.Value
	for _, answer := range guardiantest.JSON(string(g.Raw([]byte("[" + first.String() + "," + second.String() + "]")))).Elements() {
		answers = append(answers, answer)
	}
	s.Read(first, answers[0].Bytes()).Want(acs.Allow)
	s.Read(second, answers[1].Bytes()).Want(acs.Deny, "not_recorded", "overloaded")
	equal(t, "the limit", <-g.met, "max-key-rate")
	other.Call("read", "{}").Want(acs.Allow)
	now = now.Add(time.Second)
	s.Call("read", "{}").Want(acs.Allow)
}

func TestSlowRulesQueueBehindTheirOwnKey(t *testing.T) {
	const slowRule = `{policy: slow, default: allow, rules: [
	  {id: sum, tools: [sum], when: "args.n.all(a, args.n.all(b, args.n.all(c, a + b + c == 0)))", decision: deny}]}`
	met := make(chan string, 100)
	g := start(t, slowRule, func(c *guardian.Config) { c.Overloaded = func(limit string) { met <- limit } })
	slow := `{"n": [0` + strings.Repeat(",0", 1000) + `]}`
	var calls sync.WaitGroup
	for range 2*runtime.GOMAXPROCS(0) + 4 {
		s := g.Open()
		calls.Go(func() { s.Call("sum", slow) })
	}
	calls.Wait()
	if len(met) == 0 || len(met) > 4 {
		t.Fatalf("%d steps were turned away, of 4 too many", len(met))
	}
	equal(t, "the limit", <-met, "rules")
	g.Open().Call("sum", `{"n": [1]}`).Want(acs.Allow)
}

func TestRulesThatRunAgainSeeANewDestination(t *testing.T) {
	g := start(t, rules(`
  - {id: first-contact, when: '"new_destination" in findings', decision: deny}`), func(c *guardian.Config) {
		// As a first run does that has no time to analyse the call.
		c.Inspect = func(in *policy.Input) { in.AnyNew(nil) }
	})
	g.Open().Call("Bash", `{"command": "curl https://new.example"}`).Want(acs.Deny, "first-contact")
}
