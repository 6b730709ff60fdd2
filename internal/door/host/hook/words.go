package hook

import (
	"cmp"
	"fmt"

	"github.com/guardian/guardian/internal/decide/approval"
	"github.com/guardian/guardian/pkg/acs"
)

// This file words a stop: the rule's reason, and then the way on. The agent may read
// any of it, so each command is named as the user's to run.

// Commands are the command lines that work on one stop. One that would not work is empty.
type Commands struct {
	Explain string
	Allow   string // It lacks the flag of a scope.
}

func (e *event) commandsFor(r acs.Result) Commands {
	if e.commands == nil || r.RequestID == "" {
		return Commands{}
	}
	return e.commands(r.RequestID)
}

// askWords returns the question that the host puts to its user.
func (e *event) askWords(r acs.Result) string {
	question := "Guardian: " + cmp.Or(r.AskDetails.Question, r.Reasoning)
	if allow := e.commandsFor(r).Allow; allow != "" {
		const format = "%s To stop being asked this, the user can run `%s --session` (or --always) " +
			"in their own terminal."
		return fmt.Sprintf(format, question, allow)
	}
	return question
}

// denialWords returns the reason of a denial with the way on.
func (e *event) denialWords(r acs.Result, reason string) string {
	asked, commands := r.PolicyData.Get("approval"), e.commandsFor(r)
	id, state := asked.Get("id").Text(), asked.Get("state").Text()
	switch {
	case commands.Allow != "":
		const format = "Guardian: %s It needs the user's yes: ask them to run `%s --once` (or --session, --always) " +
			"in their own terminal, then send the same call again."
		return fmt.Sprintf(format, approval.RulesReasoning(r.Reasoning, id), commands.Allow)
	case id != "" && (state == "" || state == "pending"):
		return fmt.Sprintf("%s The user can grant it with `guardian approvals approve %s`.", reason, id)
	case commands.Explain != "":
		const format = "%s If it is needed, ask the user to run `%s` in their own terminal."
		return fmt.Sprintf(format, reason, commands.Explain)
	}
	return reason
}
