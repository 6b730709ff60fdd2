package console

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/policy"
)

const historyPage = 50

// An ask is an approval with all that its approver should weigh.
type ask struct {
	*store.Approval
	form
	Content  content
	Lineages []lineage
	TooLong  bool

	// These are set on the approval's own page.
	Extension *guardian.Extension
	Refusal   string // why the visitor's answer came too late, if it did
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
	return c.showApproval(v, "")
}

func (c *console) showApproval(v *visit, refusal string) (view, error) {
	a, err := c.ask(v, c.tracer(v), v.PathValue("id"), true)
	if err != nil {
		return view{}, err
	}
	a.Refusal = refusal
	a.Extension, err = c.guardian.ExtensionOf(v.Context(), a.Approval)
	shown := view{template: "approval", Title: "Approval", Section: "approvals", Data: a}
	if refusal != "" {
		shown.status = http.StatusConflict
	}
	return shown, err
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
	if errors.Is(err, guardian.ErrSettled) {
		return c.showApproval(v, err.Error())
	} else if err != nil {
		return view{}, err
	}
	// Not to the inbox, where a second click could land on the next ask's button.
	return view{redirect: "/approvals/" + url.PathEscape(a.ID)}, nil
}
