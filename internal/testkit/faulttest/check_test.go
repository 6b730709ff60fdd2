//go:build unix

package faulttest

import (
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/acs"
)

// The checker reads the store by SQL alone, so that it shares no mistake with the code that wrote it.

// perAccount is the max of that limit in testdata/policy.yaml.
const perAccount = 3

// A receipt is what the checker needs of a stored one.
type receipt struct {
	Kind       string       `json:"kind"`
	RequestID  string       `json:"request_id"`
	Decision   acs.Decision `json:"decision"`
	ChainHash  string       `json:"chain_hash"`
	ApprovalID string       `json:"approval_id"`
	hash       string
}

// check ends the load once service has resumed, and holds all that has happened to the promises.
func (l *load) check() {
	l.t.Helper()
	l.awaitService()
	l.stop()
	db := l.sql()
	l.awaitSeal(db)

	calls, receipts := l.since(time.Time{}), l.receipts(db)
	missing := lost(calls, receipts)
	l.report("a decision is not stored as it was received", missing)
	l.report("an answer is missing or wrong", badAnswers(calls))
	l.report("spent too often", overspent(calls, receipts))
	l.report("the books do not balance", l.unbalanced(db, calls, receipts))
	l.report("a record is incomplete", storetest.Column(l.t, db, `
		SELECT request_id FROM decisions
		WHERE (arguments_digest <> '' AND key_id <> '' AND agent_id <> '' AND policy_version <> '') IS NOT TRUE`))
	if l.at.URL != "" {
		l.report("verify_chain", storetest.Column(l.t, db, `SELECT fault::text FROM verify_chain() fault`))
	}
	l.run("audit", "verify")

	var decided, unrecorded int
	var slowest time.Duration
	for _, c := range calls {
		if c.decided() {
			decided++
		} else if c.unrecorded() {
			unrecorded++
		}
		if !c.excused {
			slowest = max(slowest, c.took)
		}
	}
	l.t.Logf("%d decisions received, %d lost; %d not_recorded, %d unanswered; the slowest answer took %v",
		decided, len(missing), unrecorded, len(calls)-decided-unrecorded, slowest.Round(time.Millisecond))
}

func (l *load) report(promise string, breaches []string) {
	l.t.Helper()
	if len(breaches) > 0 {
		l.t.Errorf("%s: %s (the first of %d)", promise, breaches[0], len(breaches))
	}
}

// awaitSeal waits until a checkpoint covers as many records as there are now.
func (c *cluster) awaitSeal(db *sql.DB) {
	c.t.Helper()
	records := storetest.Column(c.t, db, `SELECT count(*) FROM records`)[0]
	await(c.t, "a checkpoint of "+records+" records", func() bool {
		return len(storetest.Column(c.t, db, `SELECT 1 FROM checkpoints WHERE tree_size >= `+records)) > 0
	})
}

func (c *cluster) receipts(db *sql.DB) (all []receipt) {
	for _, stored := range storetest.Column(c.t, db, `SELECT receipt FROM records ORDER BY session_id, seq`) {
		r := receipt{hash: fmt.Sprintf("%x", sha256.Sum256([]byte(stored)))}
		if err := json.Unmarshal([]byte(stored), &r); err != nil {
			c.t.Fatalf("%v: %s", err, stored)
		}
		all = append(all, r)
	}
	return all
}

func byRequest(receipts []receipt) map[string]receipt {
	steps := map[string]receipt{}
	for _, r := range receipts {
		steps[r.RequestID] = r
	}
	return steps
}

// lost describes each decision that an agent received, and that is not stored with the same verdict and hashes.
func lost(calls []call, receipts []receipt) (breaches []string) {
	steps := byRequest(receipts)
	for _, c := range calls {
		got, r := c.result, steps[c.id]
		hash := got.PolicyData.Get("receipt", "hash").Text()
		same := r.Decision == got.Decision && r.ChainHash == got.ChainHash && r.hash == hash
		if c.decided() && !same {
			breaches = append(breaches, fmt.Sprintf("%s %s got %s with the receipt %s; the store has %+v",
				c.tool, c.id, got.Decision, hash, r))
		}
	}
	return breaches
}

// badAnswers describes each call that a running replica did not answer, signed and in time, or let through unrecorded.
func badAnswers(calls []call) (breaches []string) {
	for _, c := range calls {
		if c.err != nil && !c.excused {
			breaches = append(breaches, fmt.Sprintf("%s %s to %s, after %v: %v",
				c.tool, c.id, c.to.name, c.took, c.err))
		} else if (c.unrecorded() || c.tool == "erase") && c.result.Decision != acs.Deny {
			breaches = append(breaches, fmt.Sprintf("%s %s got %s %v",
				c.tool, c.id, c.result.Decision, c.result.ReasonCodes))
		}
	}
	return breaches
}

// overspent describes each use of a budget, a key or an approval beyond what there was. A stored allow counts even if
// it never reached its agent.
func overspent(calls []call, receipts []receipt) (breaches []string) {
	grants := map[string]int{}
	for _, r := range receipts {
		if r.Kind == "approval" && r.Decision == acs.Allow {
			grants[r.ApprovalID] = 1
		}
	}
	steps, uses := byRequest(receipts), map[string]int{}
	for _, c := range calls {
		r := steps[c.id]
		if r.Decision != acs.Allow {
			continue
		}
		var what string
		var most int
		switch c.tool {
		case "spend":
			what, most = "account "+c.subject, perAccount
		case "pay":
			what, most = "order "+c.subject, 1
		case "refund":
			what, most = "approval "+r.ApprovalID, grants[r.ApprovalID]
		default:
			continue
		}
		if uses[what]++; uses[what] > most {
			breaches = append(breaches, fmt.Sprintf("%s, %d times", what, uses[what]))
		}
	}
	return breaches
}

// unbalanced finds what was charged or reserved without a record, or the reverse.
func (c *cluster) unbalanced(db *sql.DB, calls []call, receipts []receipt) (breaches []string) {
	steps, allowed := byRequest(receipts), map[string]int{}
	for _, call := range calls {
		if steps[call.id].Decision == acs.Allow {
			allowed[call.tool]++
		}
	}
	for query, want := range map[string]int{
		`SELECT coalesce(sum(CAST(used AS integer)), 0) FROM budgets`: 2 * allowed["spend"], // it has two limits
		`SELECT count(*) FROM reservations`:                           allowed["pay"],
		`SELECT count(*) FROM approvals WHERE state = 'used'`:         allowed["refund"],
	} {
		if got := storetest.Column(c.t, db, query)[0]; got != strconv.Itoa(want) {
			breaches = append(breaches, fmt.Sprintf("%s gives %s, and the records %d", query, got, want))
		}
	}
	return breaches
}
