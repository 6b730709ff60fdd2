package console

import (
	"net/url"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/operator"
	"github.com/guardian/guardian/internal/report"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/policy"
)

// pageSize is the length of a page of a list, unless its items are large.
const pageSize = 50

// An ask is an approval with all that its approver should weigh.
type ask struct {
	*report.Approval
	form
	Content  content
	Lineages []lineage
	TooLong  bool // The call is left out, because it is too long for the inbox.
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

func (c *console) readAsk(r *request, t *tracer, id string, whole bool) (ask, error) {
	found, err := c.Approval(r.Context(), id)
	if err != nil {
		return ask{}, err
	}
	a := ask{Approval: found, form: r.form, TooLong: !whole && len(found.Params.String()) > inboxBytes}
	if !a.TooLong {
		a.Content = readContent(a.Receipt, a.Params)
		a.Lineages, err = t.trace(a.Receipt, a.Content)
	}
	return a, err
}

func (c *console) history(r *request) (view, error) {
	state := r.FormValue("state")
	list, err := readPage(r, c.Approvals, state, pageSize)
	data := struct {
		*report.List[store.Approval]
		State  string
		States []store.ApprovalState
	}{list, state, store.ApprovalStates}
	return view{template: "history", Title: "Approvals", Section: "approvals", Data: data}, err
}

func (c *console) approval(r *request) (view, error) {
	a, err := c.readAsk(r, c.newTracer(r), r.PathValue("id"), true)
	return view{template: "approval", Title: "Approval", Section: "approvals", Data: a}, err
}

func (c *console) answer(r *request) (view, error) {
	answer := operator.Answer{Approve: r.text("answer") == "approve", Reason: r.text("reason")}
	if !answer.Approve && r.text("answer") != "deny" {
		return view{}, report.Invalid("The answer must be approve or deny.")
	}
	if answer.Approve && r.text("extend") != "" {
		added := policy.Capability{Tool: r.text("tool"), Resource: r.text("resource")}
		if added.Tool == "" {
			return view{}, report.Invalid("Nothing was approved. " +
				"To extend the Intent, go back and name the tool that it should cover.")
		}
		answer.Extension = &operator.Extension{Scope: "session", Capabilities: []policy.Capability{added}}
	}
	_, err := c.Guardian.Answer(r.Context(), r.PathValue("id"), r.holder.Name, answer)
	return view{redirect: "/approvals/" + url.PathEscape(r.PathValue("id"))}, err
}
