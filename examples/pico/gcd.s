// Euclid's algorithm on two numbers that are not zero: gcd(a, b, result).
.isa pico
.parameter 0, 4
.parameter 4, 4
.parameter 8, 4

        ARG R0, 0
        ARG R1, 1
again:  B.EQ R0, R1, done
        B.LT R0, R1, swap
        SUB R0, R0, R1
        B.EQ Z, Z, again
swap:   MOVE R2, R0
        MOVE R0, R1
        MOVE R1, R2
        B.EQ Z, Z, again
done:   OUT 2, R0
        HALT
