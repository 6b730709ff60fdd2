package main

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/door/admin"
	"github.com/guardian/guardian/internal/operator"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/policy"
)

func approvalsCommand(config *settings.Settings) *cobra.Command {
	show := verb("show ID", 1, "Print the whole call, and why it was stopped")
	return adminGroup(config, "approvals", "Answer what agents have asked",
		approvalsListCommand(config),
		callAdmin(show, config, "approvals/ID", nil, printApproval),
		answerCommand(config, "approve", "Let the same call through once"),
		answerCommand(config, "deny", "Refuse the call; the agent is told the reason"))
}

func approvalsListCommand(config *settings.Settings) *cobra.Command {
	cmd := verb("list", 0, "List the pending approvals")
	query := stateQuery(cmd, store.Pending, store.ApprovalStates)
	query.Set("session_id", "")
	cmd.Flags().StringVar(&query["session_id"][0], "session", "", "only those of the session of this `id`")
	return listFromAdmin(cmd, config, "approvals", query, func(all []store.Approval) {
		printTable(all, "ID STATE EXPIRES AGENT TOOL TARGET WHY", func(a store.Approval) []any {
			r, why := a.Receipt, strings.Join(a.Receipt.ReasonCodes, ",")
			return []any{a.ID, a.State, timestamp(a.ExpiresAt), r.AgentID, r.Tool, r.Target, why}
		})
	})
}

func printApproval(a admin.Approval) {
	metadata := a.Params.Get("metadata")
	say("%s is %s; it expires at %s", a.ID, a.State, timestamp(a.ExpiresAt))
	say("agent:   %s, with the key %s", a.Receipt.AgentID, a.Receipt.KeyID)
	say("session: %s, record %d", a.SessionID, a.Seq)
	sayAny("user:    ", metadata.Get("user_context", "user_id").Text())
	sayAny("env:     ", metadata.Get("environment").Text())
	sayAny("in:      ", cmp.Or(metadata.Get("cwd").Text(), metadata.Get("workspace_path").Text()))
	sayAny("target:  ", a.Receipt.Target)
	sayAny("answer:  ", strings.TrimSuffix(a.Approver+": "+a.Reason, ": "))
	printExtension(a.Extension)
	say("why:     %s", a.Receipt.Reasoning)
	say("tool:    %s", a.Receipt.Tool)
	say("call:    %s", cmp.Or(a.Params.Get("payload").String(), "its arguments are not retained"))
	if !a.Params.Get(redact.MaskedMember).IsZero() {
		say("Parts of the call are masked. An approval covers what they hide.")
	}
}

func answerCommand(config *settings.Settings, name, short string) *cobra.Command {
	cmd, answer := verb(name+" ID", 1, short), new(operator.Answer)
	reasonFlag(cmd, &answer.Reason)
	if name == "approve" {
		const usage = "also add `TOOL[,OPERATION[,RESOURCE]]` to the session's Intent; repeat it for several"
		cmd.Flags().Func("extend", usage, func(text string) error {
			parts := append(strings.SplitN(text, ",", 3), "", "")
			added := policy.Capability{Tool: parts[0], Operation: parts[1], Resource: parts[2]}
			answer.Extension = cmp.Or(answer.Extension, &operator.Extension{Scope: "session"})
			answer.Extension.Capabilities = append(answer.Extension.Capabilities, added)
			return nil
		})
	}
	return callAdmin(cmd, config, "approvals/ID/"+name, answer, func(a admin.Approval) {
		say("%s is %s: %s by %s", a.ID, a.State, a.Receipt.Tool, a.Receipt.AgentID)
		printExtension(a.Extension)
	})
}

// printExtension prints what a grant added to its session's Intent, if it added anything.
func printExtension(x *operator.Extension) {
	if x == nil {
		return
	}
	for _, c := range x.Capabilities {
		say("intent:  extended to the tool %s, the operation %s and the resource %s",
			cmp.Or(c.Tool, "*"), cmp.Or(c.Operation, "*"), cmp.Or(c.Resource, "*"))
	}
}
