package drive

import (
	"bufio"
	"bytes"
	"context"
	"os"

	"github.com/guardian/guardian/pkg/acs"
)

// traced checks that the Guardian has written one OCSF decision event for a
// step, with these values. A sink may lag, so it waits for the first.
func (r *run) traced(ctx context.Context, values acs.Value, x *reply) error {
	if values.IsZero() {
		return nil
	}
	if r.Events == "" {
		return NotRun("it needs the Guardian's file of OCSF events")
	}
	pair := sessionOf(x.request) + ":" + x.request.Get("params", "request_id").Text()
	var events []acs.Value
	var err error
	poll(ctx, r.Timeout, func() bool {
		events, err = decisionEvents(r.Events, pair)
		return len(events) > 0
	})
	if err != nil {
		return want(false, "a file of OCSF events, but %v", err)
	}
	if len(events) != 1 {
		return want(false, "one OCSF decision event with the correlation_uid %s, got %d", pair, len(events))
	}
	for pointer, wanted := range r.fill(values, x.session).Members() {
		if got := at(events[0], pointer); !among(got, wanted) {
			return want(false, "%s in the OCSF event to be %s, got %.80q", pointer, wanted, got.String())
		}
	}
	return nil
}

// The OCSF classes that record a decision.
const detectionFinding, applicationLifecycle = 2004, 6002

func decisionEvents(path, pair string) (events []acs.Value, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, maxAnswer)
	for lines.Scan() {
		if !bytes.Contains(lines.Bytes(), []byte(pair)) {
			continue
		}
		event, _ := acs.Parse(lines.Bytes()) // the last line may be half written
		class := event.Get("class_uid").Float()
		if event.Get("metadata", "correlation_uid").Text() == pair && (class == detectionFinding || class == applicationLifecycle) {
			events = append(events, event)
		}
	}
	return events, lines.Err()
}
