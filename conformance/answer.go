package conformance

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/guardian/guardian/conformance/internal/drive"
	"github.com/guardian/guardian/conformance/internal/published"
	"github.com/guardian/guardian/internal/text/inert"
	"github.com/guardian/guardian/pkg/acs"
)

// AnswerCorpus stands between the Guardian and the runner of the ACS-Core corpus
// of scenarios, until in ends. To each line {"question": PAYLOAD} it replies with
// a line {"verdict": "allow" or "deny", "code": NAME or null}.
//
// What it cannot stage is "unmeasurable", with a "reason". A Guardian that fails
// to answer is an error, so that it cannot pass for one that denies.
func AnswerCorpus(ctx context.Context, config Config, in io.Reader, out io.Writer) error {
	target, done, err := config.target()
	if err != nil {
		return err
	}
	defer done()
	if err := target.Survey(ctx); err != nil {
		return fmt.Errorf("the Guardian opens no session: %w", err)
	}

	lines := bufio.NewScanner(in)
	lines.Buffer(nil, 8<<20)
	for n := 1; lines.Scan(); n++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		reply, err := answer(ctx, target, lines.Bytes())
		if err != nil {
			return fmt.Errorf("line %d: %w", n, err)
		}
		if _, err := fmt.Fprintln(out, inert.JSON(drive.JSON(reply).String())); err != nil {
			return err
		}
	}
	return lines.Err()
}

func answer(ctx context.Context, target *drive.Target, line []byte) (drive.Object, error) {
	asked, _ := acs.Parse(line)
	if asked.Get("question").Kind() != acs.Object {
		return nil, errors.New(`it must be {"question": PAYLOAD}`)
	}
	verdict, err := published.Judge(ctx, target, asked.Get("question"))
	switch {
	case drive.Is[drive.NotRun](err) || drive.Is[drive.NotApplicable](err):
		return drive.Object{"verdict": "unmeasurable", "code": nil, "reason": err.Error()}, nil
	case err != nil:
		return nil, err
	case verdict.Allowed:
		return drive.Object{"verdict": "allow", "code": nil}, nil
	case verdict.CodeName() == "":
		return drive.Object{"verdict": "deny", "code": nil}, nil
	}
	return drive.Object{"verdict": "deny", "code": verdict.CodeName()}, nil
}
