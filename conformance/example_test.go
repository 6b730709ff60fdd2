package conformance_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/guardian/guardian/conformance"
)

func Example() {
	report, err := conformance.Run(context.Background(), conformance.Config{
		URL:  "http://127.0.0.1:8787/acs",
		Keys: []conformance.Key{{ID: os.Getenv("ACS_HMAC_KEY_ID"), Secret: []byte(os.Getenv("ACS_HMAC_SECRET"))}},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, r := range report.Results {
		if r.Status == conformance.Failed {
			fmt.Printf("%s (%s, section %s): %q\n", r.ID, r.Level, r.Clause, r.Detail)
		}
	}
	fmt.Println("conformant:", report.OK)
}
