package auditchain

import (
	"errors"
	"flag"
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/guardian/guardian/pkg/acs"
)

func TestAReceiptIsWrittenAsItsTagsSay(t *testing.T) {
	receipts := rapid.MakeCustom[Receipt](rapid.MakeConfig{Types: map[reflect.Type]*rapid.Generator[any]{
		reflect.TypeFor[time.Time](): rapid.Map(rapid.Int64Range(0, 1<<52), time.UnixMicro).AsAny(),
		reflect.TypeFor[Hash]():      rapid.Map(rapid.SliceOfN(rapid.Byte(), 0, 1), Sum).AsAny(),
		reflect.TypeFor[int64]():     rapid.Int64Range(-1, 1<<40).AsAny(),
		reflect.TypeFor[int]():       rapid.IntRange(-1, 1<<20).AsAny(),
		reflect.TypeFor[acs.Code]():  rapid.Just(acs.CodeReplayDetected).AsAny(),
	}})
	rapid.Check(t, func(t *rapid.T) {
		r := receipts.Draw(t, "receipt")
		for field, value := range reflect.ValueOf(&r).Elem().Fields() {
			if rapid.Bool().Draw(t, "no "+field.Name) {
				value.SetZero()
			}
		}
		// An empty list is stored as none is, so it makes no permit.
		if p := &r.Permit; len(p.Targets)+len(p.Keys) == 0 {
			p.Targets, p.Keys = nil, nil
		}
		got, err := r.canonical()
		if want, _ := acs.Marshal(r); err != nil || string(got) != want.String() {
			t.Fatalf("%v\ngot  %s\nwant %s", err, got, want)
		}
	})
}

// TestMain gives the properties the same inputs in every run, unless -rapid.seed is given.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	m.Run()
}
