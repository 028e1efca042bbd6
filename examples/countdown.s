// Bare gfx900 code: add 1.0 to v0, eight times.
ROUNDS = 2 * 4

        s_mov_b32 s0, ROUNDS
loop:   v_add_f32 v0, 1.0, v0
        s_sub_u32 s0, s0, 1
        s_cmp_lg_u32 s0, 0
        s_cbranch_scc1 loop
        s_endpgm
