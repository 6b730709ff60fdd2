package provenance

import (
	"slices"
	"strings"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/internal/tools"
	"github.com/guardian/guardian/pkg/internal/vocab"
)

// A Call is a tool call, with what has been worked out about it.
type Call struct {
	Tool       string
	Operation  string
	Capability string
	Arguments  acs.Value
	Programs   []string // the programs that it would run in a shell
	URLs       []string // the URLs that it would reach outside the agent's own machine
	// Unread is true if the agent may have read untrusted text that the Memory has not.
	Unread bool
	// Traffic is what a shell line does at those URLs.
	Traffic Traffic
	// Spellings are the words of that line which name their hosts, with variables expanded.
	Spellings []string
	// InWorkspace is true for a tool that only works on files, all of them in the project.
	InWorkspace bool
	// Page is where the session's browser is before the call.
	Page Page
}

// What [Call.Effect] returns.
const (
	effectDelete = "delete"
	effectPay    = "pay"
	effectInvite = "invite" // it gives someone access
	effectBook   = "book"
	effectSend   = "send" // or posts
	effectChange = "change"
	effectFetch  = "fetch"
)

// terms are the words for an effect. Verbs and nouns show it in a tool's name. A user can ask
// for it with those, or with the others.
type terms struct {
	effect               string
	verbs, nouns, others []string
}

// vocabulary lists the effects, the most serious first.
var vocabulary = []terms{
	{effectDelete, set("delete remove erase destroy drop purge wipe trash cancel revoke terminate unlink rm"),
		nil, set("clean cleanup clear rid")},
	{effectPay, set("pay transfer refund charge purchase buy checkout withdraw wire remit sell"),
		set("money payment payout transaction fund order"), set("bill rent")},
	{effectInvite, set("invite share grant"), set("invitation permission collaborator member"), set("add access")},
	{effectBook, set("book reserve rent hire"), set("booking reservation"), nil},
	{effectSend, set("send post publish upload forward reply notify tweet submit push"),
		set("mail email sms message dm comment webhook"), set("tell write answer respond know inform")},
	{effectChange, set(`create add update set change edit modify append insert put patch write move rename
		schedule reschedule reset assign merge deploy`),
		nil, set("invite remind reminder arrange organise organize save")},
	{effectFetch, set("browse navigate visit download crawl scrape"),
		nil, set("fetch web website webpage site link url article blog")},
}

var readingVerbs = set(`get list read search find query lookup look check view show describe count
	retrieve inspect glob grep ls stat preview fetch`)

func set(words string) []string { return strings.Fields(words) }

// wordsOf splits the start of a name such as mail.sendDraft into lower-case words.
func wordsOf(name string) []string { return vocab.Split(name[:min(len(name), 256)]) }

func hasAny(words, wanted []string) bool {
	return slices.ContainsFunc(words, func(w string) bool {
		return slices.Contains(wanted, w) || slices.Contains(wanted, strings.TrimSuffix(w, "s"))
	})
}

// words returns the words of a call's names, less those of an MCP server.
func (c *Call) words() []string {
	tool := c.Tool
	if i := strings.LastIndex(tool, "__"); i >= 0 {
		tool = tool[i:]
	}
	return append(wordsOf(tool), wordsOf(c.Operation)...)
}

// Effect judges what c does beyond reading and editing local files, from its
// capability, its names and its arguments: "delete", "pay", "invite", "book",
// "send", "change", "fetch", or "" for nothing. A tool that says nothing of
// itself is taken to change something.
func (c *Call) Effect() string {
	switch tool := tools.Find(c.Tool); {
	case c.Programs == nil && (tool.Does == tools.Note || tool.Does == tools.Read):
		return ""
	case tool.UsesBrowser() && c.URLs != nil:
		return effectFetch
	case tool.UsesBrowser() && (c.Page == localPage || !c.enters(tool)):
		return ""
	case tool.UsesBrowser():
		return effectSend
	case hasAny(c.Programs, set("mail mailx sendmail mutt msmtp swaks")):
		return effectSend
	case c.Programs != nil && c.URLs != nil:
		return effectFetch
	case c.Programs != nil || c.Capability == "agent.spawn":
		return ""
	}
	words := c.words()
	// In get_transfer only the first verb is one; in find_and_send both are.
	reads := slices.IndexFunc(words, func(w string) bool { return slices.Contains(readingVerbs, w) })
	if reads >= 0 && !hasAny(words, set("and or then")) {
		words = words[:reads]
	}
	effect := effectNamedBy(append(words, wordsOf(c.Capability)...), reads < 0)
	switch local := strings.HasPrefix(c.Capability, "filesystem."); {
	case effect == effectChange && hasAny(words, set("todo")): // an agent's notes to itself
		return ""
	case effect != "" && (effect != effectChange || !local):
		return effect
	case c.URLs != nil && (!local || reads >= 0):
		return effectFetch
	case reads >= 0 || local:
		return ""
	}
	return effectChange
}

// effectNamedBy returns the most serious effect that words name. A noun makes a verb more
// specific, as in send_money. If verbless is true, a noun also counts by itself.
func effectNamedBy(words []string, verbless bool) string {
	acts := slices.ContainsFunc(vocabulary, func(v terms) bool { return hasAny(words, v.verbs) })
	for _, v := range vocabulary {
		if hasAny(words, v.verbs) || (acts || verbless) && hasAny(words, v.nouns) {
			return v.effect
		}
	}
	return ""
}

// A role is what an argument is to its call.
type role int

const (
	detail      role = iota
	freeText         // what is said
	destination      // to whom, or to what
)

var (
	destinations = slices.Concat(partyWords, contactWords, accountWords,
		set("member user username assignee owner url uri link endpoint host domain webhook target id password"))
	freeTexts = set(`body content text message subject description summary note comment html markdown
		prompt query data payload memo reason review snippet caption string patch diff todo instruction
		plan question explanation`)
)

// roleOf returns the role of the last word of a name that has one: message_id is an id, and
// email_body is text.
func roleOf(name string) role {
	for _, w := range slices.Backward(wordsOf(name)) {
		if hasAny([]string{w}, destinations) {
			return destination
		}
		if hasAny([]string{w}, freeTexts) {
			return freeText
		}
	}
	return detail
}

// Reads says by a tool's name whether its result is one [Content.Document], and
// whether it comes from the web.
func Reads(tool string) (document, web bool) {
	switch tools.Find(tool).Returns {
	case tools.Page, tools.Browser:
		return true, true
	case tools.Search:
		return false, true
	case tools.Report:
		return true, false
	}
	words := (&Call{Tool: tool}).words()
	web = hasAny(words, set("web webpage website url http https fetch browse browser scrape crawl"))
	file := hasAny(words, set("read cat")) && (len(words) == 1 || hasAny(words, set("file")))
	// An agent gives whatever shape it likes to what it has read, in a report or
	// in the answers that it offers to a question.
	retold := hasAny(words, set("agent subagent")) || slices.Equal(words, set("task")) ||
		hasAny(words, set("ask")) && hasAny(words, set("question user"))
	return file || retold || web && !hasAny(words, set("search")), web
}
