package console

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/policy"
)

const (
	inboxPage   = 10
	historyPage = 50
	// inboxBytes is the size of the largest request that the inbox shows. A larger
	// one is answered on its own page, so that none is approved from a part.
	inboxBytes = 32 << 10
)

// An ask is an approval with all that its approver should weigh.
type ask struct {
	*store.Approval
	form
	Content  content
	Lineages []lineage
	TooLong  bool
}

// OutsideIntent reports whether a grant may extend the session's Intent.
func (a ask) OutsideIntent() bool {
	return slices.Contains(a.Receipt.ReasonCodes, "ibac_intent_mismatch")
}

// Proposal returns a narrow entry for the Intent that covers the call. It leaves
// out a tool with a star, by which an agent could propose everything.
func (a ask) Proposal() policy.Capability {
	c := policy.Capability{Tool: a.Receipt.Tool, Resource: a.Receipt.Target}
	if strings.Contains(c.Tool+c.Resource, "*") {
		c.Tool = ""
	}
	if strings.Contains(c.Resource, "@") && !strings.ContainsAny(c.Resource, ":/") {
		c.Resource = "mailto:" + c.Resource
	}
	return c
}

func (c *console) ask(v *visit, t *tracer, id string, whole bool) (ask, error) {
	found, err := c.store.Approval(v.Context(), id, v.now)
	if found == nil || err != nil {
		return ask{}, cmp.Or(err, missing("There is no such approval."))
	}
	a := ask{Approval: found, form: v.form(), TooLong: !whole && len(found.Params.String()) > inboxBytes}
	if !a.TooLong {
		a.Content = readContent(a.Receipt, a.Params)
		a.Lineages, err = t.trace(a.Receipt, a.Content)
	}
	return a, err
}

func (c *console) listApprovals(v *visit, state store.ApprovalState, size int) ([]store.Approval, string, error) {
	list, next, err := paged(v.FormValue("after"), size, func(a store.Approval) string { return a.ID }, func(p store.Page) ([]store.Approval, error) {
		return c.store.Approvals(v.Context(), state, "", p, v.now)
	})
	return list, v.continued(next), err
}

func (c *console) inbox(v *visit) (view, error) {
	pending, next, err := c.listApprovals(v, store.Pending, inboxPage)
	if err != nil {
		return view{}, err
	}
	asks, t := make([]ask, len(pending)), c.tracer(v)
	for i, a := range pending {
		if asks[i], err = c.ask(v, t, a.ID, false); err != nil {
			return view{}, err
		}
	}
	return view{template: "inbox", Title: "Inbox", Section: "inbox", Refresh: len(asks) == 0, Data: struct {
		Asks []ask
		Next string
	}{asks, next}}, nil
}

func (c *console) history(v *visit) (view, error) {
	state := store.ApprovalState(v.FormValue("state"))
	if state != "" && !slices.Contains(store.ApprovalStates, state) {
		return view{}, invalid("The state must be one of %v.", store.ApprovalStates)
	}
	list, next, err := c.listApprovals(v, state, historyPage)
	return view{template: "history", Title: "Approvals", Section: "approvals", Data: struct {
		Approvals []store.Approval
		State     store.ApprovalState
		States    []store.ApprovalState
		Next      string
	}{list, state, store.ApprovalStates, next}}, err
}

func (c *console) approval(v *visit) (view, error) {
	a, err := c.ask(v, c.tracer(v), v.PathValue("id"), true)
	return view{template: "approval", Title: "Approval", Section: "approvals", Data: a}, err
}

func (c *console) answer(v *visit) (view, error) {
	answer := guardian.Answer{Approve: v.text("answer") == "approve", Reason: v.text("reason")}
	if !answer.Approve && v.text("answer") != "deny" {
		return view{}, invalid("The answer must be approve or deny.")
	}
	if answer.Approve && v.text("extend") != "" {
		if v.text("tool") == "" {
			return view{}, invalid("Nothing was approved. To extend the Intent, go back and name the tool that it should cover.")
		}
		answer.Extension = &guardian.Extension{Scope: "session", Capabilities: []policy.Capability{{Tool: v.text("tool"), Resource: v.text("resource")}}}
	}
	a, err := c.guardian.Answer(v.Context(), v.PathValue("id"), v.holder.Name, answer)
	if err != nil {
		return view{}, err
	}
	// Not to the inbox, where a second click could land on the next ask's button.
	return view{redirect: "/approvals/" + url.PathEscape(a.ID)}, nil
}
