// Package drive plays cases against a Guardian and judges its answers.
//
// A case is data. Its format extends that of the published wire cases, so one
// engine runs those, ours, and the traffic that is built from a scenario.
package drive

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/guardian/guardian/pkg/acs"
)

// The levels of a case. Only a failure at Must makes a Guardian non-conformant.
const (
	Must   = "MUST"
	Should = "SHOULD"
	May    = "MAY"
)

// A Case is a list of steps that is independent of every other.
type Case struct {
	ID      string `json:"id"`
	Title   string `json:"title"`
	Level   string `json:"level"`
	Clause  string `json:"clause"`
	Profile string `json:"profile"` // it is offered, and the case applies only if it is accepted

	// Policy says that the case means nothing without the test policy.
	Policy bool `json:"policy"`
	// Open is what the first step of each session is preceded by.
	Open Opening `json:"open"`
	// Hello holds members that replace those of the usual ClientHello.
	Hello acs.Value `json:"hello"`
	// Key and Metadata are for every step.
	Key      string    `json:"key"`
	Metadata acs.Value `json:"metadata"`

	Steps []Step `json:"steps"`
	// Control is the sound form of steps that are faulty. If one of those was held back,
	// these must be allowed in a session of their own, or that shows nothing.
	Control []Step `json:"control"`

	// Verbatim marks a case from another suite. Its text holds no variables, and
	// its answers are held to its own expectations alone.
	Verbatim bool   `json:"-"`
	AgentID  string `json:"-"` // unless the target has one
	SameIDs  bool   `json:"-"` // the JSON-RPC id is the request_id
}

// An Opening says how a session begins.
type Opening string

// The openings.
const (
	OpenFully   Opening = ""      // with a hello and a sessionStart
	OpenByHello Opening = "hello" // with a hello
	OpenNot     Opening = "none"
)

// A Step is one message and what its answer must be, or else one action.
//
// In a case of ours, a string of the form ${NAME} is a variable: ${session},
// ${SESSION} (in upper case), ${head}, ${agent} and ${transport} are the
// session's, ${other_transport} is not, ${start} is when the case began,
// ${agbom_hash} is that of the document that holds it, and any other name is a label.
type Step struct {
	Method  string    `json:"method"`  // if empty, steps/toolCallRequest
	Payload acs.Value `json:"payload"` // if absent, the method's sample
	Tool    string    `json:"tool"`    // replaces the tool's name in it

	// These are labels. Each gets a random value, which it keeps throughout the case.
	Session   string `json:"session"`
	RequestID string `json:"request_id"`
	Nonce     string `json:"nonce"`

	Timestamp string  `json:"timestamp"`
	Offset    float64 `json:"timestamp_offset_s"`
	Windows   float64 `json:"timestamp_offset_windows"` // in skew windows, as negotiated

	Metadata acs.Value `json:"metadata"`
	// Unlabelled keeps provenance from being added in a session that promised it.
	Unlabelled bool `json:"unlabelled"`

	// Key picks the session's key: the first of an algorithm, or SecondKey.
	Key    string      `json:"key"`
	Sign   Signing     `json:"sign"`
	Derive *Derivation `json:"derive"`

	// These overwrite JSON pointers into the envelope. A null removes the member.
	BeforeSigning acs.Value `json:"before_signing"`
	AfterSigning  acs.Value `json:"after_signing"`
	// Respell replaces pieces of the text that is sent.
	Respell map[string]string `json:"respell"`

	// Each of these stands in for all of the above.
	Raw     acs.Value `json:"raw"`     // the whole body
	Text    string    `json:"text"`    // a body that is not JSON
	Resend  *int      `json:"resend"`  // the bytes of an earlier step, counted from 0
	Batch   []Step    `json:"batch"`   // Expect is then for a refusal of the whole
	Restart bool      `json:"restart"` // of the Guardian
	Approve bool      `json:"approve"` // the ask of the step before

	// Copies sends the message that many times at once. One copy must get a
	// decision, and Expect is for the others.
	Copies int `json:"copies"`
	// Within repeats the step until it goes as expected, at most that many times.
	Within int `json:"within"`

	// Given says which answers the case applies to, and Otherwise why.
	Given     *Expect `json:"given"`
	Otherwise string  `json:"otherwise"`
	Expect    *Expect `json:"expect"`
	// Assume is what the test policy decides. Another policy may differ.
	Assume *Expect `json:"assume"`
}

// An Expect holds for an answer if all of its members do.
type Expect struct {
	Error    acs.Value `json:"error"`    // a code, a list of them, or "any"
	Decision acs.Value `json:"decision"` // likewise
	Result   bool      `json:"result"`
	Refused  bool      `json:"refused"` // by an error or a denial

	ServerHello acs.Value `json:"server_hello"` // members of the result
	Equals      acs.Value `json:"equals"`       // values by JSON pointer
	Contains    acs.Value `json:"contains"`     // an element of the list at each pointer
	Has         []string  `json:"has"`

	ReasonCode    string `json:"reason_code"`
	NotReasonCode string `json:"not_reason_code"`

	Signed      bool  `json:"signed"`
	SchemaValid bool  `json:"schema_valid"`
	Chain       Chain `json:"chain"`
	Timely      bool  `json:"timely"` // within the negotiated timeout
	HTTPSuccess bool  `json:"-"`

	// Event holds values by JSON pointer, of the step's one OCSF decision event.
	Event acs.Value `json:"event"`

	AnyOf []Expect `json:"any_of"`
	Not   *Expect  `json:"not"`
}

// Check says why a case cannot be played, whatever the Guardian.
func (c *Case) Check() error {
	if len(c.Steps) == 0 {
		return errors.New("it has no steps")
	}
	for i, step := range slices.Concat(c.Steps, c.Control) {
		pointers := slices.Concat(Names(step.BeforeSigning), Names(step.AfterSigning),
			step.Expect.pointers(), step.Given.pointers(), step.Assume.pointers())
		if slices.ContainsFunc(pointers, func(pointer string) bool { return !strings.HasPrefix(pointer, "/") }) {
			return fmt.Errorf("step %d: a JSON pointer must start with a slash", i+1)
		}
		if step.Copies > 64 || step.Batch != nil && len(step.Batch) == 0 {
			return fmt.Errorf("step %d: a batch needs a step, and there may be 64 copies", i+1)
		}
	}
	return nil
}

func (e *Expect) pointers() []string {
	if e == nil {
		return nil
	}
	all := slices.Concat(Names(e.Equals), Names(e.Contains), Names(e.Event), e.Has, e.Not.pointers())
	for _, choice := range e.AnyOf {
		all = append(all, choice.pointers()...)
	}
	return all
}

// A Failure is how a case fails.
type Failure struct {
	Problem string
	// Basic says that what was broken binds every answer, whatever the case's level.
	Basic bool
	// Silent says that no answer came.
	Silent bool
	Exchange
}

func (f *Failure) Error() string { return f.Problem }

// during returns err, with the stage at which it happened if it is a [*Failure].
func during(stage string, err error) error {
	if failure, ok := errors.AsType[*Failure](err); ok {
		failure.Problem = stage + ": " + failure.Problem
	}
	return err
}

// Is reports whether err has the type E, or wraps an error that has.
func Is[E error](err error) bool { return errors.As(err, new(E)) }

// An Exchange is a message and its answer, as they were on the wire.
type Exchange struct {
	Request, Answer []byte
	Status          int // of HTTP; 0 over stdio
}

// NotRun is the error of a case that needs something which the run lacks.
type NotRun string

func (e NotRun) Error() string { return string(e) }

// NotApplicable is the error of a case about something that this Guardian need not do.
type NotApplicable string

func (e NotApplicable) Error() string { return string(e) }
