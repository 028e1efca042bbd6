// out[i] = 2 * out[i] + 1 for one block of threads, written from scratch.
// gpuisa asm examples/scale.sass.s -o scale.cubin
.target sm_90

.reg index, R0
.reg address, R2
.reg value, R4
FLOAT_SIZE = 4

.macro affine register, factor
    [B--2---:R-:W-:Y:S06] MOV R5, 0x3f800000
    [B------:R-:W-:Y:S06] FFMA \register, \register, \factor, R5
.endm

.kernel scale
    .param out, 8
    .registers 8
    [B------:R-:W0:-:S01] S2R index, SR_TID.X
    [B------:R-:W1:-:S01] LDC.64 address, c[0x0][out]
    [B------:R-:W-:Y:S15] ULDC.64 UR4, c[0x0][0x208]        // the descriptor of global memory
    [B01----:R-:W-:Y:S06] IMAD.WIDE.U32 address, index, FLOAT_SIZE, address
    [B------:R-:W2:-:S02] LDG.E value, desc[UR4][address.64]
    affine value, 2
    [B------:R-:W-:-:S01] STG.E desc[UR4][address.64], value
    [B------:R-:W-:-:S05] EXIT
.end_kernel
