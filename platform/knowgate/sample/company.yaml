# Fiction: these companies and people do not exist, and every personal number is a test value.
# Fields are named as in the REST API. Each file is relative to this folder.

demo:
  tenant: tidewren
  question: What support does Lin Wei (林薇) get for her relocation to Shanghai, and how is it paid?
  project: Project Harbor
  employees: [maya, daniel, hui]
  admin: admin
  agent: helpdesk-agent

tenants:
  - slug: tidewren
    name: Tidewren Robotics (fictional)
    admin: admin

    roles:
      - {name: engineering, clearance: internal}
      - {name: finance, clearance: confidential}
      - {name: hr, clearance: restricted, capabilities: [unmask]}
      - {name: recruiting, clearance: confidential}
      - {name: legal, clearance: restricted, capabilities: [audit]}
      - {name: assistants, clearance: public}
      # Where people work. These give no access, and say whose policies are whose.
      - {name: us-staff, clearance: internal}
      - {name: china-staff, clearance: internal}

    users:
      - {username: maya, display_name: Maya Okafor, email: maya@example.com, roles: [engineering, us-staff]}
      - {username: daniel, display_name: Daniel Reyes, email: daniel@example.com, roles: [finance, us-staff]}
      - {username: hui, display_name: Chen Hui (陈慧), email: hui@example.com, roles: [hr, china-staff]}
      - {username: wei, display_name: Lin Wei (林薇), email: wei@example.com, roles: [engineering, china-staff]}
      - {username: tomas, display_name: Tomas Novak, email: tomas@example.com, roles: [engineering, us-staff]}
      - {username: noor, display_name: Noor Haddad, email: noor@example.com, roles: [recruiting, us-staff]}
      - {username: priya, display_name: Priya Raman, email: priya@example.com, roles: [legal, us-staff]}
      # On its own the agent reads only Public. With a delegating key it reads what the employee may.
      - {username: helpdesk-agent, display_name: Help desk agent, kind: agent, roles: [assistants]}

    collections:
      - name: Public
        sensitivity: public
        grants: [{role: everyone, permission: read}, {role: assistants, permission: read}]
      - name: Handbook
        sensitivity: internal
        grants: [{role: everyone, permission: read}, {role: hr, permission: write}]
      - name: Directory
        sensitivity: internal
        mask_contacts: true
        grants: [{role: everyone, permission: read}, {role: hr, permission: write}]
      - name: People
        sensitivity: confidential
        grants: [{role: hr, permission: write}, {role: recruiting, permission: read}]
      - name: Finance
        sensitivity: confidential
        grants: [{role: finance, permission: write}]
      - name: Engineering
        sensitivity: internal
        grants: [{role: engineering, permission: write}, {user: tomas, permission: manage}]
      - name: Legal
        sensitivity: confidential
        grants: [{role: legal, permission: write}]

    assistants:
      - name: HR
        description: Leave, pay, benefits and working here.
        template: hr
        instructions: For a decision about one person's case, refer them to the People team.
        collections: [Handbook, People, Directory]
      - name: IT
        description: Accounts, devices, security and engineering systems.
        template: technical
        instructions: Never ask for a password or a code.
        collections: [Handbook, Engineering]

    documents:
      - file: tidewren/public/about.html
        collection: Public
        title: About Tidewren Robotics
        external_id: about
        metadata: {language: en}
      - file: tidewren/public/heron-p5.zh.md
        collection: Public
        title: Heron P5 产品简介
        external_id: heron-p5
        metadata: {language: zh}

      - file: tidewren/handbook/pol-003-information.md
        collection: Handbook
        title: Handling company information (POL-003)
        external_id: POL-003
        type: policy
        pinned_for: [everyone]
        review_date: 2027-06-30
        metadata: {language: en}
      - file: tidewren/handbook/pol-009-travel-2024.md
        collection: Handbook
        title: Travel and expenses policy 2024 (POL-009)
        external_id: POL-009
        type: policy
        valid_from: 2024-01-01
        valid_until: 2025-12-31
        metadata: {language: en}
      - file: tidewren/handbook/pol-017-travel.md
        collection: Handbook
        title: Travel and expenses policy (POL-017)
        external_id: POL-017
        type: policy
        valid_from: 2026-01-01
        supersedes: POL-009
        review_date: 2027-12-01
        metadata: {language: en}
      - file: tidewren/handbook/pol-021-relocation.md
        collection: Handbook
        title: Relocation policy (POL-021)
        external_id: POL-021
        type: policy
        review_date: 2027-09-30
        metadata: {language: en}
      - file: tidewren/handbook/pol-005-leave.md
        collection: Handbook
        title: Leave policy (POL-005)
        external_id: POL-005
        type: policy
        applies_to: [us-staff]
        review_date: 2026-03-31
        metadata: {language: en}
      - file: tidewren/handbook/pol-006-leave.zh.md
        collection: Handbook
        title: 考勤与休假管理办法（POL-006）
        external_id: POL-006
        type: policy
        applies_to: [china-staff]
        metadata: {language: zh}
      - file: tidewren/handbook/shanghai-guide.zh.md
        collection: Handbook
        title: 上海办公室安家指南
        external_id: shanghai-guide
        metadata: {language: zh}
      - file: tidewren/handbook/test-centre-notice.zh.md
        collection: Handbook
        title: 关于上海测试中心人事安排的通知
        external_id: test-centre-notice
        metadata: {language: zh}
      - file: tidewren/handbook/it-faq.md
        collection: Handbook
        title: "IT help: common questions"
        external_id: it-faq
        type: faq
        metadata: {language: en}

      - file: tidewren/directory/contacts.md
        collection: Directory
        title: Who to contact
        external_id: contacts
        metadata: {language: en}

      - file: tidewren/people/case-hr-2026-014.md
        collection: People
        title: "Relocation case HR-2026-014: Lin Wei"
        external_id: HR-2026-014
        metadata: {language: en}
      - file: tidewren/people/transfer-form.zh.md
        collection: People
        title: 员工调动登记表：林薇
        external_id: transfer-form-lin-wei
        metadata: {language: zh}
      - file: tidewren/people/salary-bands.md
        collection: People
        title: Salary bands 2026
        external_id: salary-bands-2026
        sensitivity: restricted
        metadata: {language: en}
      - file: tidewren/people/hiring.md
        collection: People
        title: Hiring and onboarding procedure (HR-PROC-02)
        external_id: HR-PROC-02
        metadata: {language: en}
      - file: tidewren/people/investigation.md
        collection: People
        title: "Investigation INV-2026-003: supplier gifts"
        external_id: INV-2026-003
        sensitivity: restricted
        inherit_access: false
        grants: [{user: priya, permission: read}]
        metadata: {language: en}

      - file: tidewren/finance/pay-2026-0312.md
        collection: Finance
        title: "Payment request PAY-2026-0312: Lin Wei relocation"
        external_id: PAY-2026-0312
        grants: [{role: hr, permission: read}]
        metadata: {language: en}
      - file: tidewren/finance/harbor-budget.md
        collection: Finance
        title: Project Harbor budget
        external_id: harbor-budget
        metadata: {language: en}
      - file: tidewren/finance/shanghai-payments.zh.md
        collection: Finance
        title: 上海分公司报销与付款细则
        external_id: shanghai-payments
        type: policy
        applies_to: [china-staff]
        metadata: {language: zh}
      - file: tidewren/finance/suppliers.md
        collection: Finance
        title: Supplier payment details
        external_id: suppliers
        metadata: {language: en}
      - file: tidewren/finance/month-end.md
        collection: Finance
        title: Month-end close (FIN-PROC-01)
        external_id: FIN-PROC-01
        metadata: {language: en}

      - file: tidewren/engineering/harbor-plan.md
        collection: Engineering
        title: Project Harbor plan
        external_id: harbor-plan
        metadata: {language: en}
      - file: tidewren/engineering/adr-012.md
        collection: Engineering
        title: "ADR-012: Keep robot telemetry in its region"
        external_id: ADR-012
        metadata: {language: en}
      - file: tidewren/engineering/run-004.md
        collection: Engineering
        title: On-call runbook for Flock (RUN-004)
        external_id: RUN-004
        metadata: {language: en}
      - file: tidewren/engineering/inc-2026-007.md
        collection: Engineering
        title: "Incident review INC-2026-007: charger deadlock"
        external_id: INC-2026-007
        metadata: {language: en}
      - file: tidewren/engineering/rig-acceptance.zh.md
        collection: Engineering
        title: 测试中心设备验收规范
        external_id: ENG-STD-08
        metadata: {language: zh}
      - file: tidewren/engineering/release-checklist.txt
        collection: Engineering
        title: Release checklist
        external_id: release-checklist
        metadata: {language: en}

      - file: tidewren/legal/ctr-2025-041.md
        collection: Legal
        title: "Voltmere supply agreement (CTR-2025-041): summary"
        external_id: CTR-2025-041
        grants: [{role: finance, permission: read}]
        metadata: {language: en}
      - file: tidewren/legal/cross-border.zh.md
        collection: Legal
        title: 个人信息跨境传输合规指引
        external_id: LEG-GUIDE-05
        type: policy
        sensitivity: internal
        grants: [{role: hr, permission: read}, {role: engineering, permission: read}]
        metadata: {language: zh}
      - file: tidewren/legal/pol-030-retention.md
        collection: Legal
        title: Records retention schedule (POL-030)
        external_id: POL-030
        type: policy
        sensitivity: internal
        grants: [{role: everyone, permission: read}]
        metadata: {language: en}

    projects:
      - name: Project Harbor
        phase: Fit-out
        objective: Open a test centre in Shanghai, and cut delivery to customers in Asia from eleven weeks to four.
        collections: [Handbook, Engineering, Finance, People, Legal]
        grants:
          - {role: engineering, permission: write}
          - {role: finance, permission: read}
          - {role: hr, permission: read}
          - {role: legal, permission: read}
        entries:
          - kind: progress
            text: The lease was signed on 15 June, and the fit-out is on schedule.
          - kind: decision
            text: Lin Wei relocates to Shanghai on 1 September to lead the test centre for two years.
          - kind: decision
            text: Raw robot telemetry stays in its region, and only summaries go to Portland (ADR-012).
          - kind: decision
            text: Relocation support is paid from cost centre 4410, and is capped at USD 80,000 for the project.
            sensitivity: confidential
          - kind: progress
            text: The load and braking rigs are ordered. The battery rig waits for the fire safety design.

  - slug: quillfern
    name: Quillfern Books (fictional)
    admin: admin

    roles:
      - {name: booksellers, clearance: internal}

    users:
      - {username: edith, display_name: Edith Marsh, email: edith@example.org, roles: [booksellers]}

    collections:
      - name: Handbook
        sensitivity: internal
        grants: [{role: everyone, permission: read}, {role: booksellers, permission: write}]

    documents:
      - file: quillfern/relocation.md
        collection: Handbook
        title: Relocation policy (POL-021)
        external_id: POL-021
        type: policy
        metadata: {language: en}
      - file: quillfern/shop-handbook.md
        collection: Handbook
        title: Shop handbook
        external_id: shop-handbook
        metadata: {language: en}

    projects: []
