// out[i] = VALUE + i for one wave, with macros and symbols.
// gpuisa asm -t gfx942 examples/fill.s -o fill.co
.ifndef VALUE
    VALUE = 100
.endif

next_vgpr = 1                   // v0 has the thread's index
.macro vgpr name, count=1
    \name = next_vgpr
    next_vgpr = next_vgpr + \count
.endm
vgpr offset
vgpr result

.text
.globl fill
.type fill, @function
.p2align 8
fill:
    s_load_dwordx2 s[0:1], s[0:1], 0
    v_lshlrev_b32 v[offset], 2, v0
    v_add_u32 v[result], VALUE, v0
    s_waitcnt lgkmcnt(0)
    global_store_dword v[offset], v[result], s[0:1]
    s_endpgm
.size fill, . - fill

.rodata
.p2align 6
.amdhsa_kernel fill
    .amdhsa_kernarg_size 8
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_next_free_vgpr .amdgcn.next_free_vgpr
    .amdhsa_next_free_sgpr .amdgcn.next_free_sgpr
    .amdhsa_accum_offset 4
.end_amdhsa_kernel

.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: fill
    .symbol: fill.kd
    .args: [{.size: 8, .offset: 0, .value_kind: global_buffer, .address_space: global}]
    .kernarg_segment_size: 8
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 0
    .private_segment_fixed_size: 0
    .max_flat_workgroup_size: 64
    .wavefront_size: 64
    .sgpr_count: 8
    .vgpr_count: 3
.end_amdgpu_metadata
