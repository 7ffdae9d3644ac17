package tcl

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
)

// number has its value in float always, and in whole too if it is an integer.
type number struct {
	whole   int64
	float   float64
	isFloat bool
}

func wholeNumber(n int64) number   { return number{whole: n, float: float64(n)} }
func floatNumber(f float64) number { return number{float: f, isFloat: true} }

func parseNumber(text string) (number, bool) {
	text = strings.Trim(text, whitespace)
	digits := strings.TrimLeft(text, "+-")
	if strings.EqualFold(digits, "inf") {
		f, err := strconv.ParseFloat(text, 64)
		return floatNumber(f), err == nil
	}
	if digits == "" || !isDigit(digits[0]) && digits[0] != '.' || strings.Contains(text, "_") {
		return number{}, false
	}
	n, err := strconv.ParseInt(text, 0, 64)
	if err == nil {
		return wholeNumber(n), true
	}
	// 08 is a bad octal number, and not a float.
	if !strings.ContainsAny(text, ".eE") || strings.ContainsAny(text, "xX") {
		return number{}, false
	}
	f, err := strconv.ParseFloat(text, 64)
	return floatNumber(f), err == nil || errors.Is(err, strconv.ErrRange)
}

func (n number) String() string {
	size := math.Abs(n.float)
	switch {
	case !n.isFloat:
		return strconv.FormatInt(n.whole, 10)
	case math.IsInf(n.float, 0):
		return strings.TrimPrefix(fmt.Sprint(n.float), "+")
	case size != 0 && (size < 1e-4 || size >= 1e17):
		return strings.Replace(strconv.FormatFloat(n.float, 'e', -1, 64), "e-0", "e-", 1)
	case n.float == math.Trunc(n.float):
		return strconv.FormatFloat(n.float, 'f', -1, 64) + ".0"
	}
	return strconv.FormatFloat(n.float, 'f', -1, 64)
}

func integer(text string) (int, error) {
	n, ok := parseNumber(text)
	if !ok || n.isFloat {
		return 0, fmt.Errorf("expected integer but got %q", text)
	}
	return int(n.whole), nil
}

func float(text string) (float64, error) {
	n, ok := parseNumber(text)
	if !ok {
		return 0, fmt.Errorf("expected floating-point number but got %q", text)
	}
	return n.float, nil
}

// compareValues compares as numbers if both are, and otherwise as text.
func compareValues(left, right string) int {
	a, isA := parseNumber(left)
	b, isB := parseNumber(right)
	switch {
	case !isA || !isB:
		return strings.Compare(left, right)
	case a.isFloat || b.isFloat:
		return cmp.Compare(a.float, b.float)
	}
	return cmp.Compare(a.whole, b.whole)
}

func arithmetic(op, left, right string) (string, error) {
	a, isA := parseNumber(left)
	b, isB := parseNumber(right)
	switch {
	case !isA || !isB:
		return "", fmt.Errorf("can't use non-numeric string as operand of %q", op)
	case op == "**" && a.float == 0 && b.float < 0:
		return "", errors.New("exponentiation of zero by negative power")
	case !a.isFloat && !b.isFloat:
		return wholeArithmetic(op, a.whole, b.whole)
	}
	switch op {
	case "+":
		return floatResult(a.float + b.float)
	case "-":
		return floatResult(a.float - b.float)
	case "*":
		return floatResult(a.float * b.float)
	case "/":
		return floatResult(a.float / b.float)
	case "**":
		return floatResult(math.Pow(a.float, b.float))
	}
	return "", fmt.Errorf("can't use floating-point value as operand of %q", op)
}

func floatResult(f float64) (string, error) {
	if math.IsNaN(f) {
		return "", errors.New("domain error: argument not in valid range")
	}
	return floatNumber(f).String(), nil
}

func tooLarge() error { return Unsupported("an integer of more than 64 bits") }

func wholeArithmetic(op string, a, b int64) (string, error) {
	x, y := big.NewInt(a), big.NewInt(b)
	switch op {
	case "+":
		x.Add(x, y)
	case "-":
		x.Sub(x, y)
	case "*":
		x.Mul(x, y)
	case "&":
		x.And(x, y)
	case "|":
		x.Or(x, y)
	case "^":
		x.Xor(x, y)
	case "/", "%":
		if b == 0 {
			return "", errors.New("divide by zero")
		}
		rest := a % b
		if x.Quo(x, y); rest != 0 && (rest < 0) != (b < 0) { // Tcl rounds down
			x.Sub(x, big.NewInt(1))
			rest += b
		}
		if op == "%" {
			x.SetInt64(rest)
		}
	case "<<", ">>":
		if b < 0 {
			return "", errors.New("negative shift argument")
		}
		if op == "<<" {
			x.Lsh(x, uint(min(b, 64)))
		} else {
			x.Rsh(x, uint(min(b, 64)))
		}
	case "**":
		if b < 0 && a != 1 && a != -1 {
			return "0", nil
		} else if b < 0 || b > 64 {
			b = 64 + b&1 // enough to overflow, and of the same parity
		}
		x.Exp(x, big.NewInt(b), nil)
	}
	if !x.IsInt64() {
		return "", tooLarge()
	}
	return x.String(), nil
}

func mathFunction(name string, args []string) (string, error) {
	floats := make([]float64, len(args))
	for i, text := range args {
		var err error
		if floats[i], err = float(text); err != nil {
			return "", err
		}
	}
	switch n := len(args); {
	case (name == "min" || name == "max") && n > 0:
		best := args[0]
		for _, text := range args {
			if order := compareValues(text, best); order != 0 && order < 0 == (name == "min") {
				best = text
			}
		}
		return best, nil
	case name == "rand" && n == 0:
		return floatResult(rand.Float64())
	case name == "pow" && n == 2:
		return floatResult(math.Pow(floats[0], floats[1]))
	case name == "fmod" && n == 2:
		return floatResult(math.Mod(floats[0], floats[1]))
	case n == 1:
		operand, _ := parseNumber(args[0])
		return unaryFunction(name, operand)
	}
	return "", Unsupported(fmt.Sprintf("the function %s of %d arguments", name, len(args)))
}

func unaryFunction(name string, n number) (string, error) {
	switch name {
	case "abs":
		if math.Signbit(n.float) {
			return arithmetic("*", n.String(), "-1")
		}
		return n.String(), nil
	case "int", "wide", "entier", "round":
		switch {
		case !n.isFloat:
			return n.String(), nil
		case math.Abs(n.float) >= 1<<63:
			return "", tooLarge()
		case name == "round":
			n.float = math.Round(n.float)
		}
		return wholeNumber(int64(n.float)).String(), nil
	case "double":
		return floatResult(n.float)
	}
	f := map[string]func(float64) float64{
		"floor": math.Floor, "ceil": math.Ceil, "sqrt": math.Sqrt, "exp": math.Exp, "log": math.Log, "log10": math.Log10,
	}[name]
	if f == nil {
		return "", Unsupported("the function " + name)
	}
	return floatResult(f(n.float))
}

// index reads a position such as 3, end or end-1, in something of the given length.
func index(text string, length int) (int, error) {
	sum := text
	if rest, ok := strings.CutPrefix(text, "end"); ok && (rest == "" || rest[0] == '+' || rest[0] == '-') {
		sum = strconv.Itoa(length-1) + rest
	}
	left, right := sum, "0"
	if i := strings.IndexAny(sum[min(1, len(sum)):], "+-") + 1; i > 0 {
		left, right = sum[:i], strings.TrimPrefix(sum[i:], "+")
	}
	a, badA := integer(left)
	b, badB := integer(right)
	if badA != nil || badB != nil {
		return 0, fmt.Errorf("bad index %q: must be integer?[+-]integer? or end?[+-]integer?", text)
	}
	return min(max(a+b, -1), length), nil
}

// span reads a first and a last index as the bounds of a slice.
func span(first, last string, length int) (from, to int, err error) {
	if from, err = index(first, length); err == nil {
		to, err = index(last, length)
	}
	from = max(from, 0)
	return from, max(from, min(to+1, length)), err
}
