package main

import (
	"cmp"
	"context"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/door/admin"
	"github.com/guardian/guardian/internal/operator"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/policy"
)

func approvalsCommand(config *settings.Settings) *cobra.Command {
	return adminGroup(config, "approvals", "Answer what agents have asked",
		approvalsListCommand(config), approvalsShowCommand(config),
		answerCommand(config, "approve", "Let the same call through once"), answerCommand(config, "deny", "Refuse the call; the agent is told the reason"))
}

func approvalsListCommand(config *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the pending approvals", Args: cobra.NoArgs}
	state := stateFlag(cmd, store.Pending, store.ApprovalStates...)
	session := cmd.Flags().String("session", "", "only those of the session of this `id`")
	asJSON := jsonFlag(cmd)
	cmd.RunE = withAdmin(config, func(ctx context.Context, c *admin.Client, _ []string) error {
		all, err := admin.All[store.Approval](ctx, c, "approvals", url.Values{"state": state(), "session_id": {*session}})
		if err != nil {
			return err
		}
		return printList(all, *asJSON, "ID STATE EXPIRES AGENT TOOL TARGET WHY", func(a store.Approval) []string {
			r := a.Receipt
			return []string{a.ID, string(a.State), a.ExpiresAt.Format(time.RFC3339), r.AgentID, r.Tool, r.Target, strings.Join(r.ReasonCodes, ",")}
		})
	})
	return cmd
}

func approvalsShowCommand(config *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{Use: "show ID", Short: "Print the whole call, and why it was stopped", Args: cobra.ExactArgs(1)}
	asJSON := jsonFlag(cmd)
	cmd.RunE = withAdmin(config, func(ctx context.Context, c *admin.Client, args []string) error {
		var a admin.Approval
		if err := c.Do(ctx, "approvals/"+url.PathEscape(args[0]), nil, &a); err != nil {
			return err
		} else if *asJSON {
			return printJSON(a)
		}
		say("%s is %s; it expires at %s", a.ID, a.State, a.ExpiresAt.Format(time.RFC3339))
		say("agent:   %s, with the key %s", a.Receipt.AgentID, a.Receipt.KeyID)
		say("session: %s, record %d", a.SessionID, a.Seq)
		metadata := a.Params.Get("metadata")
		for _, line := range [][2]string{
			{"user:", metadata.Get("user_context", "user_id").Text()},
			{"env:", metadata.Get("environment").Text()},
			{"in:", cmp.Or(metadata.Get("cwd").Text(), metadata.Get("workspace_path").Text())},
			{"target:", a.Receipt.Target},
			{"answer:", strings.TrimSuffix(a.Approver+": "+a.Reason, ": ")},
		} {
			if line[1] != "" {
				say("%-8s %s", line[0], line[1])
			}
		}
		printExtension(a.Extension)
		say("why:     %s", a.Receipt.Reasoning)
		say("tool:    %s", a.Receipt.Tool)
		say("call:    %s", cmp.Or(a.Params.Get("payload").String(), "its arguments are not retained"))
		if !a.Params.Get(redact.MaskedMember).IsZero() {
			say("Parts of the call are masked. An approval covers what they hide.")
		}
		return nil
	})
	return cmd
}

func answerCommand(config *settings.Settings, verb, short string) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " ID", Short: short, Args: cobra.ExactArgs(1)}
	var answer operator.Answer
	reasonFlag(cmd, &answer.Reason)
	if verb == "approve" {
		cmd.Flags().Func("extend", "also add `TOOL[,OPERATION[,RESOURCE]]` to the session's Intent; repeat it for several", func(text string) error {
			parts := append(strings.SplitN(text, ",", 3), "", "")
			answer.Extension = cmp.Or(answer.Extension, &operator.Extension{Scope: "session"})
			answer.Extension.Capabilities = append(answer.Extension.Capabilities, policy.Capability{Tool: parts[0], Operation: parts[1], Resource: parts[2]})
			return nil
		})
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = withAdmin(config, func(ctx context.Context, c *admin.Client, args []string) error {
		var a admin.Approval
		if err := c.Do(ctx, "approvals/"+url.PathEscape(args[0])+"/"+verb, answer, &a); err != nil {
			return err
		} else if *asJSON {
			return printJSON(a)
		}
		say("%s is %s: %s by %s", a.ID, a.State, a.Receipt.Tool, a.Receipt.AgentID)
		printExtension(a.Extension)
		return nil
	})
	return cmd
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
