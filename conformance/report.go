package conformance

import (
	"errors"
	"slices"
	"strings"

	"github.com/guardian/guardian/conformance/internal/drive"
	"github.com/guardian/guardian/conformance/internal/published"
)

// A Report is the outcome of a run. Its text may come from the Guardian, so
// escape it before showing it.
type Report struct {
	OK          bool     `json:"ok"`           // no case of the level MUST failed
	KnownPolicy bool     `json:"known_policy"` // the Guardian was held to the test policy
	Sets        []Tally  `json:"sets"`         // in the order in which they ran
	Results     []Result `json:"results"`
}

// A Tally counts the results of one set. Each is counted once, so Passed leaves
// out the passes that have a [Caveat].
type Tally struct {
	Set           string `json:"set"`
	Passed        int    `json:"passed"`
	OtherAnswer   int    `json:"other_answer"`
	NoGuardian    int    `json:"no_guardian"`
	Failed        int    `json:"failed"`
	NotApplicable int    `json:"not_applicable"`
	NotRun        int    `json:"not_run"`
}

func (t *Tally) add(r Result) {
	switch {
	case r.Status == Failed:
		t.Failed++
	case r.Status == NotApplicable:
		t.NotApplicable++
	case r.Status == NotRun:
		t.NotRun++
	case r.Caveat == OtherAnswer:
		t.OtherAnswer++
	case r.Caveat == NoGuardian:
		t.NoGuardian++
	default:
		t.Passed++
	}
}

// A Status is how a case ended.
type Status string

// The statuses.
const (
	Passed        Status = "passed"
	Failed        Status = "failed"
	NotApplicable Status = "not_applicable" // it is about something that this Guardian need not do
	NotRun        Status = "not_run"        // it needs something that the run lacks
)

// A Caveat says why a result shows less than its status suggests.
type Caveat string

// The caveats. Only published cases have them.
const (
	OtherAnswer Caveat = published.OtherAnswer // the standard allows the answer, but the case expects another
	NoGuardian  Caveat = published.NoGuardian  // the runner itself judged a record
)

// A Result is the outcome of one case.
type Result struct {
	Set     string `json:"set"` // "built-in", or the name of a published one
	ID      string `json:"id"`
	Title   string `json:"title"`
	Profile string `json:"profile,omitempty"`
	Clause  string `json:"clause,omitempty"` // a section of the specification, or what a published case cites
	// Level is MUST, SHOULD or MAY. Any case fails at MUST if an answer is missing,
	// malformed, or wrongly signed.
	Level string `json:"level"`

	Status Status `json:"status"`
	Caveat Caveat `json:"caveat,omitempty"`
	Detail string `json:"detail,omitempty"` // the cause of either

	// These are the exchange at which it failed, each cut to 16 KiB.
	Request    string `json:"request,omitempty"`
	Answer     string `json:"answer,omitempty"`
	HTTPStatus int    `json:"http_status,omitzero"`
}

func (r *Report) add(test published.Test, remark published.Remark, err error) {
	result := Result{
		Set: test.Set, ID: test.ID, Title: test.Title, Profile: test.Profile, Clause: test.Clause,
		Level: test.Level, Status: Failed, Caveat: Caveat(remark.Caveat), Detail: remark.Text,
	}
	failure, failed := errors.AsType[*drive.Failure](err)
	switch {
	case err == nil:
		result.Status = Passed
	case drive.Is[drive.NotRun](err):
		result.Status = NotRun
	case drive.Is[drive.NotApplicable](err):
		result.Status = NotApplicable
	case failed:
		result.Request, result.Answer = excerpt(string(failure.Request)), excerpt(string(failure.Answer))
		result.HTTPStatus = failure.Status
		if failure.Basic {
			result.Level = drive.Must
		}
	}
	if err != nil {
		result.Detail = excerpt(strings.TrimSuffix(err.Error()+"; "+remark.Text, "; "))
	}
	r.OK = r.OK && (result.Status != Failed || result.Level != drive.Must)
	r.Results = append(r.Results, result)

	i := slices.IndexFunc(r.Sets, func(t Tally) bool { return t.Set == test.Set })
	if i < 0 {
		i, r.Sets = len(r.Sets), append(r.Sets, Tally{Set: test.Set})
	}
	r.Sets[i].add(result)
}

func excerpt(text string) string {
	const longest = 16 << 10
	if len(text) > longest {
		text = text[:longest] + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
