package evidence

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/store/tempdb"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
)

// A role is what a receipt is to a check. Roles are judged in this order, so
// that a rule is reported at the first stage that broke it.
type role int

const (
	asResult role = iota
	asEffect
	asCall
)

// A Check is one run of both gates. It is given every receipt, in any order,
// because a call and its effects are in different chains.
type Check struct {
	selection store.Selection
	spool     spool
	report    Report
	anyEffect bool

	// For each sink, skewed says whether its clock is known to be wrong, and doubts
	// has the violations that then count.
	skewed map[string]bool
	doubts map[string][]Violation
}

// Start starts a check that reports on a selection. The caller closes it.
func Start(ctx context.Context, selection store.Selection) (*Check, error) {
	db, err := tempdb.Open(ctx, spoolSchema)
	c := &Check{selection: selection, spool: spool{db}, skewed: map[string]bool{}, doubts: map[string][]Violation{}}
	return c, err
}

// Close frees the check's temporary file.
func (c *Check) Close() error { return c.spool.Close() }

// selects reports whether the selection has one of these; nil ones do not count.
func (c *Check) selects(receipts ...*auditchain.Receipt) bool {
	return slices.ContainsFunc(receipts, func(r *auditchain.Receipt) bool {
		if r == nil {
			return false
		}
		session, _ := cites(r)
		return c.selection.Covers(r.Time) && (c.selection.Session == "" || c.selection.Session == session)
	})
}

// The marks that a check leaves, besides those of effects.
func accounted(session, request string) string {
	return fmt.Sprintf("accounted %q %q", session, strings.ToLower(request))
}

func poisoned(session string, seqOrLabel any) string {
	return fmt.Sprintf("poisoned %q %#v", session, seqOrLabel)
}

// Add takes a receipt. The same one twice counts once.
func (c *Check) Add(r *auditchain.Receipt) (err error) {
	insert := func(statement string, args ...any) {
		if err == nil {
			_, err = c.spool.Exec(statement, args...)
		}
	}
	keep := func(as role, request any) {
		var data []byte
		data, err = json.Marshal(brief(*r))
		insert(insertReceipt, r.SessionID, r.Seq, as, request, data)
	}
	switch {
	case isCall(r):
		keep(asCall, strings.ToLower(r.RequestID))
		for _, key := range r.Permit.Keys {
			insert(insertKey, key.Bytes(), r.SessionID, r.Seq, mayRun(r))
		}
	case r.Kind == auditchain.KindEffect:
		c.anyEffect = true
		keep(asEffect, nil)
	case r.Hook == acs.ToolCallResult:
		keep(asResult, nil)
	case r.Kind == auditchain.KindReconciliation && slices.Contains(r.ReasonCodes, string(store.Released)):
		insert(insertMark, accounted(r.SessionID, r.CallID))
	case hasFinding(r, "untrusted_memory"):
		insert(insertMark, poisoned(r.SessionID, r.Seq))
		for _, label := range r.Labels {
			insert(insertMark, poisoned(r.SessionID, label.ID))
		}
	}
	if r.ParentSessionID != "" {
		insert(insertParent, r.SessionID, r.ParentSessionID)
	}
	if r.Kind == auditchain.KindStep && c.selects(r) {
		c.report.anyStep = true
	}
	return err
}

// brief returns r without the bulk that no rule reads.
func brief(r auditchain.Receipt) auditchain.Receipt {
	var none auditchain.Hash
	r.Previous, r.ChainHash, r.ChangeDigest, r.PayloadDigest, r.NonceDigest = none, none, none, none, none
	r.Reasoning, r.PolicyVersion, r.Rules, r.Labels = "", "", nil, nil
	return r
}

// Finish judges all that was added.
func (c *Check) Finish(ctx context.Context) (*Report, error) {
	judges := []func(context.Context, *auditchain.Receipt) error{
		asResult: c.result, asEffect: c.effect, asCall: c.call,
	}
	for as, judge := range judges {
		for r, err := range c.spool.each(`WHERE role = ? ORDER BY id`, as) {
			if err == nil {
				err = judge(ctx, r)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	for _, sink := range slices.Sorted(maps.Keys(c.skewed)) {
		for _, v := range c.doubts[sink] {
			c.report.add(v)
		}
	}
	return c.report.finish(), nil
}

// note reports violations. Of one rule and one call, it reports only the first.
func (c *Check) note(call *auditchain.Receipt, violations ...Violation) (err error) {
	for _, v := range violations {
		seen := false
		if call != nil {
			seen, err = c.spool.mark(fmt.Sprintf("broke %s %q %d", v.Name, call.SessionID, call.Seq))
		}
		if err != nil {
			return err
		}
		if !seen {
			c.report.add(v)
		}
	}
	return nil
}

func (c *Check) result(ctx context.Context, r *auditchain.Receipt) error {
	call, violations, err := Link(ctx, c.spool, r)
	if call != nil {
		violations = append(violations, compareResult(call, r)...)
		switch name := accounted(call.SessionID, call.RequestID); {
		case r.ExitStatus == "blocked" && call.Permit.Local:
			_, err = c.spool.mark("refused " + name)
		case r.ExitStatus == "blocked" || r.ExitStatus == "failure":
			_, err = c.spool.mark(name)
		case call.Permit.Local:
			_, err = c.spool.mark("ran " + name)
		}
	}
	if err != nil || !c.selects(r, call) {
		return err
	}
	c.report.Results++
	return c.note(call, violations...)
}

func (c *Check) effect(ctx context.Context, r *auditchain.Receipt) error {
	call, violations, err := Link(ctx, c.spool, r)
	if call != nil {
		var more []Violation
		more, err = c.compareEffect(call, r)
		violations = append(violations, more...)
	}
	if err != nil || !c.selects(r, call) {
		return err
	}
	c.report.Effects++
	if call != nil && mayRun(call) {
		sink := r.Effect.Sink
		if violations == nil && arrivedLate(call, r) && len(c.doubts[sink]) < maxListed {
			c.doubts[sink] = append(c.doubts[sink], expiryAmbiguous.broke(Effect, call, r,
				"it arrived after its approval had expired, and other effects show that the sink's clock is wrong"))
		}
		if call.Permit.Targets == nil {
			c.report.untargeted++
		}
		if r.ArgumentsDigest.IsZero() {
			c.report.argumentless++
		}
	}
	return c.note(call, violations...)
}

// compareEffect is [Compare] with what other receipts have shown of the call.
func (c *Check) compareEffect(call, r *auditchain.Receipt) (violations []Violation, err error) {
	if isSkewed(call, r) {
		c.skewed[r.Effect.Sink] = true
	}
	name, repeated, refused := accounted(call.SessionID, call.RequestID), false, false
	for _, mark := range Marks(call, r) {
		seen, err := c.spool.mark(mark)
		if err != nil {
			return nil, err
		}
		repeated = repeated || seen
	}
	if call.Permit.Local {
		refused, err = c.spool.marked("refused " + name)
	}
	if refused {
		violations = append(violations, ranUnapproved.broke(Effect, call, r,
			"it ran, though the client asked its user and then reported it as blocked"))
	}
	if err == nil && call.Permit.Required {
		_, err = c.spool.mark(name)
	}
	return append(violations, Compare(call, r, repeated)...), err
}

func (c *Check) call(_ context.Context, call *auditchain.Receipt) error {
	if !c.selects(call) {
		return nil
	}
	c.report.Calls++
	if !mayRun(call) {
		return nil
	}
	missing, err := c.lacksEffect(call)
	if err != nil {
		return err
	}
	if missing {
		c.report.add(effectMissing.broke(Effect, call, call,
			"the policy requires an effect, and no sink has reported one"))
	}
	if call.ApprovalID != "" || hasFinding(call, policy.ExceptionApplied) {
		return nil // a person has seen its arguments, or has allowed their like
	}
	for _, argument := range call.Untrusted {
		if !argument.Steers {
			continue
		}
		recalled, err := c.isRecalled(call, argument)
		if err != nil {
			return err
		}
		v := untrustedAuthority.broke(Decision, call, call,
			"its argument %q came from untrusted content, and nobody was asked", argument.Name)
		if recalled {
			v = poisonedMemory.broke(Prompt, call, call,
				"its argument %q came from a memory that was written from untrusted content", argument.Name)
		}
		if err := c.note(call, v); err != nil {
			return err
		}
	}
	return nil
}

func (c *Check) lacksEffect(call *auditchain.Receipt) (bool, error) {
	if !call.Permit.Required {
		return false, nil
	}
	name := accounted(call.SessionID, call.RequestID)
	if call.Permit.Local { // its user may have said no
		ran, err := c.spool.marked("ran " + name)
		if !ran {
			return false, err
		}
	}
	found, err := c.spool.marked(name)
	return !found, err
}

// isRecalled reports whether an untrusted argument came in from poisoned memory.
func (c *Check) isRecalled(call *auditchain.Receipt, argument auditchain.Argument) (bool, error) {
	sources := []string{poisoned(argument.SessionID, argument.Seq)}
	for _, label := range argument.Cited {
		sources = append(sources, poisoned(call.SessionID, label))
	}
	for _, source := range sources {
		found, err := c.spool.marked(source)
		if found || err != nil {
			return found, err
		}
	}
	return false, nil
}
