package site

import (
	"errors"
	"fmt"

	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/settings"
	"sitebox/internal/verb"
)

// Token is `sitebox token`.
func Token(args []string) int {
	lifetime := settings.Span(api.TokenLifetime)
	return verb.Run(getopt.Command{
		Usage:   "sitebox token [OPTION...]",
		Summary: "Prints a token with which any number of machines can join, until it expires. Keep it as you would a root password.",
		Options: []getopt.Option{
			getopt.New("--valid=TIME", "how long it lasts, such as 10m or 7d (default: "+lifetime.String()+")", func(value string) error {
				if err := lifetime.UnmarshalText([]byte(value)); err != nil || lifetime > 0 {
					return err
				}
				return errors.New("a token must expire")
			}),
		},
	}, args, 0, 0, func([]string) error {
		token, err := call(api.Token, lifetime.Std())
		if err == nil {
			fmt.Println(token)
		}
		return err
	})
}
